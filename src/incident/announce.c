#include "incident/announce.h"

#include <systemd/sd-journal.h>

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "incident/evidence.h"

static void describe(Buffer *line, const Event *event, const char *id)
{
    static const char *const fates[] = {
        [INCIDENT_OOM_KILL] = "killed for lack of memory",
        [INCIDENT_JVM_OOM] = "raised an OutOfMemoryError",
        [INCIDENT_CRITICAL_ALERT] = "is close to its limit",
    };
    const char *path = event_cgroup_path(event);

    buffer_printf(line, "incident: %s: ", incident_kind_names[event->kind]);
    if (event->pid != 0)
        buffer_printf(line, "%s (PID %d)", event->comm, event->pid);
    else
        buffer_append_text(line, event->kind == INCIDENT_OOM_KILL ? "an unknown process" : "something");
    buffer_printf(line, "%s%s %s%s", path[0] ? " in " : "", path,
                  event->kind != INCIDENT_OOM_KILL      ? ""
                  : event->certainty == VICTIM_INFERRED ? "was probably "
                                                        : "was ",
                  fates[event->kind]);
    if (!isnan(event->limit_bytes))
        buffer_printf(line, "; the %s limit is %s", limit_kind_name(event->limit_kind),
                      format_size(event->limit_bytes).text);
    if (id)
        buffer_printf(line, "; see memmon incidents %s", id);
}

void announce_incident(const Event *event, const char *id)
{
    CLEANUP(buffer_done) Buffer raw = { 0 }, pid = { 0 }, limit = { 0 };
    const Placement *placement = event_placement(event);
    int priority = event->kind == INCIDENT_CRITICAL_ALERT ? LOG_NOTICE : LOG_ERR;
    char line[2048];

    describe(&raw, event, id);
    text_make_printable(line, sizeof line, buffer_text(&raw));
    if (event->pid != 0)
        buffer_printf(&pid, "%d", event->pid);
    if (!isnan(event->limit_bytes))
        buffer_append_number(&limit, event->limit_bytes, 0);

    /* clang-format off */
    bool sent = log_is_journal() && sd_journal_send(
        "MESSAGE=%s", line,
        "MESSAGE_ID=" INCIDENT_MESSAGE_ID,
        "PRIORITY=%d", priority,
        "SYSLOG_IDENTIFIER=memmond",
        "MEMMOND_INCIDENT=%s", id ? id : "",
        "MEMMOND_KIND=%s", incident_kind_names[event->kind],
        "MEMMOND_VICTIM=%s", certainty_names[event->certainty],
        "MEMMOND_COUNT=%u", event->count,
        "MEMMOND_PID=%s", buffer_text(&pid),
        "MEMMOND_COMM=%s", event->comm,
        "MEMMOND_GROUP=%s", event->group,
        "MEMMOND_UNIT=%s", placement ? placement->workload.unit : "",
        "MEMMOND_CGROUP=%s", event_cgroup_path(event),
        "MEMMOND_LIMIT_BYTES=%s", buffer_text(&limit),
        NULL) >= 0;
    /* clang-format on */
    if (!sent)
        log_write(priority, "%s", buffer_text(&raw));
}
