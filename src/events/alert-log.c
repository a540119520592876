#include "events/alert-log.h"

#include <math.h>
#include <stdio.h>

#include "base/buffer.h"
#include "base/hashmap.h"
#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "fields/fields.h"

enum {
    MAX_DEATHS = 16,
    MAX_ENDS = 128,
    /* A cgroup's memory may be seen to fall a poll before the exit is. */
    POLLS_TO_WAIT = 2,
};

#define PATIENCE_SECONDS 45

/* For this long a death explains why the cgroups around it have room again. */
#define DEATH_SECONDS 120

/* An alert as it last began or changed its level. */
typedef struct Start {
    double time;
    double limit_bytes;
    double consumption_bytes;
    double headroom_bytes;
    bool stalled;
} Start;

typedef struct End {
    Event event;
    Start start;
    double time;
    unsigned polls;
} End;

typedef struct PastDeath {
    Death death;
    double time;
} PastDeath;

struct AlertLog {
    const Events *events;
    double time;
    Hashmap start_by_serial;
    End *ends[MAX_ENDS]; /* oldest first */
    size_t end_count;
    PastDeath *deaths[MAX_DEATHS]; /* newest first */
};

static void append_limit(Buffer *line, const Event *event)
{
    ShortText size = format_size(event->limit_bytes);

    if (event->limit_kind == LIMIT_UNKNOWN)
        buffer_append_text(line, "its limit");
    else if (event->limit_kind == LIMIT_HOST)
        buffer_printf(line, "the host's %s", size.text);
    else if (event->limit_kind == LIMIT_COMMIT)
        buffer_printf(line, "the host's commit limit of %s", size.text);
    else if (event->change.cgroup[0])
        buffer_printf(line, "the %s limit of %s", size.text, event->change.cgroup);
    else if (event->limit_kind == LIMIT_POOL || event->limit_kind == LIMIT_CGROUP)
        buffer_printf(line, "its limit of %s", size.text);
    else
        buffer_printf(line, "its %s limit of %s", limit_name_in_words(limit_kind_name(event->limit_kind)),
                      size.text);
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

static bool has_more_room(const End *end)
{
    return end->event.change.headroom_bytes >
           1.25 * fmax(end->start.headroom_bytes, 0) + 0.01 * end->start.limit_bytes;
}

/* A process may be seen to shrink a poll before its cgroup is. */
static bool has_shrunk(const End *end)
{
    return end->event.change.consumption_bytes < 0.8 * end->start.consumption_bytes;
}

static const Death *find_death(const AlertLog *log, const End *end)
{
    const AlertChange *change = &end->event.change;
    bool gone = change->state == STATE_EXITED || change->state == STATE_GONE;

    if (!gone && (change->pid != 0 || change->state != STATE_PRESENT || !has_more_room(end)))
        return NULL;
    for (size_t i = 0; i < MAX_DEATHS && log->deaths[i]; i++) {
        const Death *death = &log->deaths[i]->death;

        if (log->deaths[i]->time >= fmax(end->start.time, end->time - DEATH_SECONDS) &&
            (change->pid != 0 ? change->pid == death->process.pid
                              : streq(change->cgroup, "/") || path_below(death->cgroup, change->cgroup)))
            return death;
    }
    return NULL;
}

static void append_death(Buffer *line, const AlertChange *change, const Death *death)
{
    if (change->state != STATE_EXITED && death->process.pid != 0)
        buffer_printf(line, ": %s (PID %d)", death->process.comm, death->process.pid);
    else if (change->state != STATE_EXITED)
        buffer_append_text(line, ": a process");
    if (death->killer)
        buffer_printf(line, " was %skilled by %s%s", death->is_sure ? "" : "probably ",
                      streq(death->killer, "kernel") ? "the " : "", death->killer);
    else
        buffer_printf(line, " %sexited at its own limit", death->is_sure ? "" : "probably ");
}

static const char *ending_of(const End *end)
{
    static const char *const states[] = {
        [STATE_THROTTLED] = "is now throttled at memory.high",
        [STATE_SILENCED] = "is silenced",
        [STATE_EXITED] = "exited",
        [STATE_GONE] = "is gone",
    };
    const AlertChange *change = &end->event.change;

    if (change->state != STATE_PRESENT && !(change->state == STATE_THROTTLED && end->start.stalled))
        return states[change->state];
    if (isnan(change->headroom_bytes))
        return "has a limit that can no longer be read";
    if (end->event.limit_bytes > 1.01 * end->start.limit_bytes && has_more_room(end))
        return "has had its limit raised";
    if (end->start.stalled)
        return "no longer waits for memory";
    if (has_more_room(end) || has_shrunk(end))
        return "has room again, since memory was freed";
    return isnan(change->growth_bytes_per_second) ? "is being learnt anew"
           : change->growth_bytes_per_second > 0  ? "still grows, but more slowly"
                                                  : "has stopped growing";
}

static void log_end(AlertLog *log, size_t index)
{
    CLEANUP(freep) End *end = log->ends[index];
    CLEANUP(buffer_done) Buffer line = { 0 };
    const AlertChange *change = &end->event.change;
    const Death *death = find_death(log, end);

    memmove(log->ends + index, log->ends + index + 1, (--log->end_count - index) * sizeof(End *));
    if (death)
        append_death(&line, change, death);
    else
        buffer_printf(&line, " %s", ending_of(end));
    if (!death && change->state == STATE_PRESENT && isfinite(change->headroom_bytes) &&
        (has_more_room(end) || !has_shrunk(end)))
        buffer_printf(&line, "; %s is left", format_size(fmax(change->headroom_bytes, 0)).text);
    log_write(LOG_NOTICE, "alert ended: %s%s", change->name, line.failed ? "" : buffer_text(&line));

    Event explained = { EVENT_ALERT_EXPLAINED, .serial = end->event.serial };
    snprintf(explained.text, sizeof explained.text, "%.500s%.500s", change->name,
             line.failed ? "" : buffer_text(&line));
    events_publish(log->events, &explained);
}

static void note_start(AlertLog *log, const Event *event)
{
    Start *start = hashmap_get(&log->start_by_serial, event->serial);

    for (size_t i = log->end_count; i-- > 0;)
        if (log->ends[i]->event.serial == event->serial)
            log_end(log, i);
    log_start(event);
    if (!start && (start = malloc(sizeof *start)) &&
        hashmap_put(&log->start_by_serial, event->serial, start) < 0)
        free(TAKE_POINTER(start));
    if (start)
        *start = (Start){ log->time, event->limit_bytes, event->change.consumption_bytes,
                          event->change.headroom_bytes, !isnan(event->change.stall_share) };
}

static void note_end(AlertLog *log, const Event *event)
{
    CLEANUP(freep) Start *start = hashmap_get(&log->start_by_serial, event->serial);
    End *end = malloc(sizeof *end);

    hashmap_remove(&log->start_by_serial, event->serial);
    if (!end) {
        log_write(LOG_NOTICE, "alert ended: %s", event->change.name);
        return;
    }
    if (log->end_count == MAX_ENDS)
        log_end(log, 0);
    *end = (End){ *event, start ? *start : (Start){ 0, NAN, NAN, NAN, false }, log->time, 0 };
    log->ends[log->end_count++] = end;
}

static void note_death(AlertLog *log, const Death *death)
{
    PastDeath *past = log->deaths[MAX_DEATHS - 1] ?: malloc(sizeof *past);

    if (!past)
        return;
    memmove(log->deaths + 1, log->deaths, (MAX_DEATHS - 1) * sizeof(PastDeath *));
    *past = (PastDeath){ *death, log->time };
    log->deaths[0] = past;
}

void alert_log_on_event(const Event *event, void *context)
{
    if (event->kind == EVENT_DEATH)
        note_death(context, &event->death);
    else if (event->kind == EVENT_ALERT_CHANGED && event->change.alert != ALERT_NONE)
        note_start(context, event);
    else if (event->kind == EVENT_ALERT_CHANGED)
        note_end(context, event);
}

void alert_log_end_poll(AlertLog *log, double now, bool awaits_reports)
{
    log->time = now;
    for (size_t i = 0; i < log->end_count;) {
        End *end = log->ends[i];

        if (find_death(log, end) ||
            (++end->polls > POLLS_TO_WAIT && (!awaits_reports || now - end->time > PATIENCE_SECONDS)))
            log_end(log, i);
        else
            i++;
    }
}

AlertLog *alert_log_new(const Events *events)
{
    AlertLog *log = calloc(1, sizeof *log);

    if (log)
        log->events = events;
    return log;
}

void alert_log_free(AlertLog *log)
{
    Start *start;

    if (!log)
        return;
    while (log->end_count > 0)
        log_end(log, 0);
    for (size_t i = 0; i < MAX_DEATHS; i++)
        free(log->deaths[i]);
    HASHMAP_FOREACH (start, &log->start_by_serial)
        free(start);
    hashmap_done(&log->start_by_serial);
    free(log);
}
