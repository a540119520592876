#include "model/alerts.h"

#include <stdio.h>

#include "model/ending.h"
#include "model/limit-alert.h"
#include "model/precedents.h"

static void publish_start(const Model *model, Subject *subject, Alert alert)
{
    Outlook outlook = subject_outlook(subject);
    Headroom room = subject_forecast_headroom(model, subject);
    Growers growers = subject->kind == SUBJECT_PROCESS ? (Growers){ 0 } : growers_in(model, subject);
    Event event = { EVENT_ALERT_CHANGED, subject->serial, .limit_kind = room.kind,
                    .limit_bytes = room.limit_bytes };
    AlertChange *change = &event.change;

    change->alert = alert;
    change->stall_share = subject_stall_share(subject);
    subject->type->describe(subject, change->name, sizeof change->name);
    change->growth_bytes_per_second = outlook.growth_bytes_per_second;
    change->time_to_limit_seconds = outlook.time_to_limit_seconds;
    change->consumption_bytes = subject->estimator.last_bytes;
    change->headroom_bytes = room.headroom_bytes;
    if (room.cgroup && &room.cgroup->subject != subject)
        snprintf(change->cgroup, sizeof change->cgroup, "%s", room.cgroup->placement->path);
    change->grower_count = growers.count;
    for (size_t i = 0; i < growers.count; i++) {
        change->growers[i].pid = growers.processes[i]->pid;
        snprintf(change->growers[i].comm, EVENT_COMM_SIZE, "%s", process_program(growers.processes[i]));
    }
    subject->published_alert = (uint8_t)alert;
    subject->published_stall = !isnan(change->stall_share);
    events_publish(&model->events, &event);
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
    precedents_apply(model);
    model->critical_subjects = 0;
    for (SubjectKind kind = 0; kind < SUBJECT_KIND_COUNT; kind++)
        SUBJECT_FOREACH (subject, model, kind) {
            Alert alert = subject_alert(subject);

            processes += kind == SUBJECT_PROCESS && alert != ALERT_NONE;
            model->critical_subjects +=
                alert == ALERT_CRITICAL || (alert != ALERT_NONE && !isnan(subject_stall_share(subject)));
            if (alert == subject->published_alert &&
                (alert == ALERT_NONE || subject->published_stall == !isnan(subject_stall_share(subject))))
                continue;
            if (alert != ALERT_NONE)
                publish_start(model, subject, alert);
            else
                alert_end(model, subject, subject_process(subject), subject->unlisted);
        }
    return processes;
}

void alerts_settle_limits(Model *model)
{
    uint64_t before[MAX_LIMIT_ALERTS];
    size_t before_count = model->critical_limit_count;
    uint64_t *oldest = &model->last_serials[model->health.polls % POLLS_TO_RESTORE];
    uint64_t settled_serial = *oldest;
    LimitAlerts limits;

    *oldest = model->last_serial;
    model->critical_limit_count = 0;
    if (model->critical_subjects == 0)
        return;
    memcpy(before, model->critical_limits, sizeof before);
    limit_alerts_find(model, &limits);
    for (const LimitAlert *limit = limits.items; limit < limits.items + limits.count; limit++) {
        bool stalls = !isnan(limit->stall_share);
        uint64_t serial = limit->owner->serial, key = 2 * serial + stalls;
        size_t i = 0;

        if (limit->alert != ALERT_CRITICAL && !stalls)
            continue;
        model->critical_limits[model->critical_limit_count++] = key;
        while (i < before_count && before[i] != key)
            i++;
        if (i == before_count && serial <= settled_serial)
            events_publish(&model->events,
                           &(Event){ stalls ? EVENT_LIMIT_STALLED : EVENT_LIMIT_CRITICAL, serial,
                                     .limit_kind = limit->kind, .limit_bytes = limit->limit_bytes,
                                     .limit = { limit->worst->serial, limit->stall_share } });
    }
}
