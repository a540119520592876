#include "events/alert-log.h"

#include <math.h>

#include "base/buffer.h"
#include "base/log.h"
#include "base/units.h"
#include "fields/fields.h"

static void append_limit(Buffer *line, const Event *event)
{
    ShortText size = format_size(event->limit_bytes);

    if (event->limit_kind == LIMIT_UNKNOWN)
        buffer_append_text(line, "its limit");
    else if (event->limit_kind == LIMIT_HOST)
        buffer_printf(line, "the host's %s", size.text);
    else if (event->limit_kind == LIMIT_COMMIT)
        buffer_printf(line, "the host's commit limit of %s", size.text);
    else if (event->change.limit_cgroup[0])
        buffer_printf(line, "the %s limit of %s", size.text, event->change.limit_cgroup);
    else if (event->limit_kind == LIMIT_POOL || event->limit_kind == LIMIT_CGROUP)
        buffer_printf(line, "its limit of %s", size.text);
    else
        buffer_printf(line, "its %s of %s", limit_kind_name(event->limit_kind), size.text);
}

static void log_start(const Event *event)
{
    CLEANUP(buffer_done) Buffer line = { 0 };
    const AlertChange *change = &event->change;

    if (!isnan(change->stall_share))
        buffer_printf(&line, "%s loses %.0f%% of its time waiting for memory, under ", change->name,
                      100 * change->stall_share);
    else if (change->growth_bytes_per_second == 0)
        buffer_printf(&line, "%s has grown, and now stands still, under ", change->name);
    else
        buffer_printf(&line, "%s grows by %s a minute toward ", change->name,
                      format_size(change->growth_bytes_per_second * 60).text);
    append_limit(&line, event);
    if (isnan(change->stall_share) && isfinite(change->time_to_limit_seconds))
        buffer_printf(&line, ", about %s away", format_duration(round(change->time_to_limit_seconds)).text);
    for (size_t i = 0; i < change->grower_count; i++)
        buffer_printf(&line, "%s %s (PID %d)", i == 0 ? "; growing:" : ",", change->growers[i].comm,
                      change->growers[i].pid);
    log_write(change->alert == ALERT_CRITICAL ? LOG_CRIT : LOG_NOTICE, "alert: %s: %s",
              field_word(FIELD_ALERT, change->alert), line.failed ? change->name : buffer_text(&line));
}

void alert_log_on_event(const Event *event, UNUSED void *context)
{
    if (event->kind != EVENT_ALERT_CHANGED)
        return;
    if (event->change.alert != ALERT_NONE)
        log_start(event);
    else
        log_write(LOG_NOTICE, "alert ended: %s %s", event->change.name, event->change.ending);
}
