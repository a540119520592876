#include "model/alerts.h"

#include <math.h>

#include "base/log.h"
#include "base/units.h"
#include "model/limit-alert.h"
#include "model/model.h"

static void append_name(Buffer *line, const Subject *subject)
{
    const Process *process =
        subject->kind == SUBJECT_POOL ? ((const Pool *)subject)->process : (const Process *)subject;

    if (subject->kind == SUBJECT_POOL)
        buffer_printf(line, "pool %s of ", ((const Pool *)subject)->name);
    if (subject->kind == SUBJECT_PROCESS || subject->kind == SUBJECT_POOL)
        buffer_printf(line, "process %s (PID %d)", process->comm, process->pid);
    else if (subject->kind == SUBJECT_CGROUP)
        buffer_printf(line, "cgroup %s", ((const Cgroup *)subject)->placement->path);
    else
        buffer_append_text(line, "the host");
}

static void append_limit(Buffer *line, const Subject *subject, const Headroom *room)
{
    ShortText size = format_size(room->limit_bytes);

    if (room->kind == LIMIT_UNKNOWN)
        buffer_append_text(line, "its limit");
    else if (room->kind == LIMIT_HOST)
        buffer_printf(line, "the host's %s", size.text);
    else if (room->kind == LIMIT_POOL || (const Subject *)room->cgroup == subject)
        buffer_printf(line, "its limit of %s", size.text);
    else if (room->kind != LIMIT_CGROUP)
        buffer_printf(line, "its %s of %s", limit_kind_name(room->kind), size.text);
    else
        buffer_printf(line, "the %s limit of %s", size.text, room->cgroup->placement->path);
}

static void log_start(const Model *model, const Subject *subject, Alert alert)
{
    CLEANUP(buffer_done) Buffer line = { 0 };
    Outlook outlook = subject_outlook(subject);
    Headroom room = subject_forecast_headroom(model, subject);

    append_name(&line, subject);
    buffer_printf(&line, " grows by %s a minute toward ",
                  format_size(outlook.growth_bytes_per_second * 60).text);
    append_limit(&line, subject, &room);
    if (isfinite(outlook.time_to_limit_seconds))
        buffer_printf(&line, ", about %s away", format_duration(round(outlook.time_to_limit_seconds)).text);

    Growers growers = subject->kind == SUBJECT_PROCESS ? (Growers){ 0 } : growers_in(model, subject);
    for (size_t i = 0; i < growers.count; i++)
        buffer_printf(&line, "%s %s (PID %d)", i == 0 ? "; growing:" : ",", growers.processes[i]->comm,
                      growers.processes[i]->pid);
    log_write(alert == ALERT_CRITICAL ? LOG_CRIT : LOG_NOTICE, "alert: %s: %s",
              field_word(FIELD_ALERT, alert), buffer_text(&line));
}

static void log_end(const Subject *subject, const char *reason)
{
    CLEANUP(buffer_done) Buffer name = { 0 };

    append_name(&name, subject);
    log_write(LOG_NOTICE, "alert ended: %s %s", buffer_text(&name), reason);
}

void alerts_note_exit(Subject *subject)
{
    if (subject->logged_alert != ALERT_NONE)
        log_end(subject, "is gone");
    subject->logged_alert = ALERT_NONE;
}

void alerts_list_growing(Model *model)
{
    SerialList *growing = &model->growing;
    const Subject *subject;

    growing->count = 0;
    SUBJECT_FOREACH (subject, model, SUBJECT_PROCESS)
        if (subject->growing &&
            array_reserve(&growing->serials, &growing->capacity, growing->count + 1, sizeof(uint64_t)) == 0)
            growing->serials[growing->count++] = subject->serial;
}

size_t alerts_settle(Model *model)
{
    size_t processes = 0;
    Subject *subject;

    alerts_list_growing(model);
    model->critical_subjects = 0;
    for (SubjectKind kind = 0; kind < SUBJECT_KIND_COUNT; kind++)
        SUBJECT_FOREACH (subject, model, kind) {
            Alert alert = subject_alert(subject);

            processes += kind == SUBJECT_PROCESS && alert != ALERT_NONE;
            model->critical_subjects += alert == ALERT_CRITICAL;
            if (alert == subject->logged_alert)
                continue;
            if (alert != ALERT_NONE)
                log_start(model, subject, alert);
            else
                log_end(subject, subject->unlisted ? "is gone"
                                 : subject->silent ? "is silenced"
                                                   : "is out of danger");
            subject->logged_alert = (uint8_t)alert;
        }
    return processes;
}

void alerts_leave(Model *model)
{
    Subject *subject;

    for (SubjectKind kind = 0; kind < SUBJECT_KIND_COUNT; kind++)
        SUBJECT_FOREACH (subject, model, kind)
            subject->logged_alert = ALERT_NONE;
}
