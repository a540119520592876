#include "model/ending.h"

#include <stdio.h>

/* The kernel holds a cgroup about this near to its memory.high. */
#define THROTTLED_SHARE 0.97

static bool is_throttled(const Headroom *room)
{
    return room->cgroup &&
           cgroup_consumption(room->cgroup) >= THROTTLED_SHARE * room->cgroup->limits.high_bytes;
}

void alert_end(const Model *model, Subject *subject, const Process *process, bool gone)
{
    if (subject->published_alert == ALERT_NONE)
        return;

    Headroom room = gone ? HEADROOM_UNKNOWN : subject_headroom(model, subject);
    Outlook outlook = gone ? (Outlook){ 0 } : subject_outlook(subject);
    Event event = { EVENT_ALERT_CHANGED, subject->serial, .limit_kind = room.kind,
                    .limit_bytes = room.limit_bytes };
    AlertChange *change = &event.change;

    change->alert = ALERT_NONE;
    change->state = gone                  ? (subject->kind == SUBJECT_PROCESS ? STATE_EXITED : STATE_GONE)
                    : subject->silent     ? STATE_SILENCED
                    : is_throttled(&room) ? STATE_THROTTLED
                                          : STATE_PRESENT;
    change->growth_bytes_per_second = outlook.growth_bytes_per_second;
    change->consumption_bytes = subject->estimator.last_bytes;
    change->headroom_bytes = room.headroom_bytes;
    change->pid = process ? process->pid : 0;
    if (subject->kind == SUBJECT_CGROUP || subject->kind == SUBJECT_HOST)
        snprintf(change->cgroup, sizeof change->cgroup, "%s",
                 subject->kind == SUBJECT_HOST ? "/" : ((const Cgroup *)subject)->placement->path);
    subject->type->describe(subject, change->name, sizeof change->name);
    subject->published_alert = ALERT_NONE;
    events_publish(&model->events, &event);
}
