#include "model/danger.h"

#include <math.h>

#include "model/host.h"
#include "model/model.h"

static bool contains(const Subject *scope, const Subject *subject)
{
    if (scope == subject || scope->kind == SUBJECT_HOST)
        return true;
    if (subject->kind == SUBJECT_POOL)
        return contains(scope, &((const Pool *)subject)->process->subject);

    const Cgroup *cgroup = subject->kind == SUBJECT_PROCESS  ? ((const Process *)subject)->cgroup
                           : subject->kind == SUBJECT_CGROUP ? (const Cgroup *)subject
                                                             : NULL;
    return scope->kind == SUBJECT_CGROUP && cgroup_is_within(cgroup, (const Cgroup *)scope);
}

static void growers_add(Growers *growers, const Process *process)
{
    double rate = subject_outlook(&process->subject).growth_bytes_per_second;
    size_t place = growers->count;

    if (place == MAX_GROWERS && rate <= growers->bytes_per_second[--place])
        return;
    growers->count = place + 1;
    for (; place > 0 && growers->bytes_per_second[place - 1] < rate; place--) {
        growers->processes[place] = growers->processes[place - 1];
        growers->bytes_per_second[place] = growers->bytes_per_second[place - 1];
    }
    growers->processes[place] = process;
    growers->bytes_per_second[place] = rate;
}

Growers growers_in(const Model *model, const Subject *scope)
{
    Growers growers = { 0 };

    for (size_t i = 0; i < model->growing.count; i++) {
        const Process *process = hashmap_get(&model->by_serial, model->growing.serials[i]);
        if (process && process->subject.growing && contains(scope, &process->subject))
            growers_add(&growers, process);
    }
    return growers;
}

/* Finds or adds the entry for the limit that binds a subject. Returns NULL if there is none. */
static Danger *danger_of(Dangers *dangers, const Model *model, const Subject *subject)
{
    Room room = subject_forecast_room(model, subject);
    const Subject *holder = subject->kind == SUBJECT_POOL && room.kind != LIMIT_POOL
                                ? &((const Pool *)subject)->process->subject
                                : subject;
    const Subject *owner = room.kind == LIMIT_HOST ? &model->host->subject
                           : room.cgroup           ? &room.cgroup->subject
                                                   : holder;
    size_t i = 0;

    while (i < dangers->count && dangers->items[i].owner != owner)
        i++;
    if (room.kind == LIMIT_UNKNOWN || i == MAX_DANGERS)
        return NULL;
    if (i == dangers->count)
        dangers->items[dangers->count++] =
            (Danger){ room.kind, owner, ALERT_NONE, ALERT_NONE, NAN, room.limit_bytes };
    return &dangers->items[i];
}

/* Growth under a tighter limit also counts toward whatever is around that, but will never reach the limits
 * there. */
static bool is_echo(const Dangers *dangers, const Danger *own, const Subject *subject)
{
    for (const Danger *inner = dangers->items; inner < dangers->items + dangers->count; inner++)
        if (inner != own && inner->unsilenced_alert >= subject_alert(subject) &&
            contains(subject, inner->owner))
            return true;
    return false;
}

void dangers_find(const Model *model, Dangers *ret)
{
    const Subject *subject;
    Danger *danger;
    Dangers all;

    all.count = ret->count = 0;
    for (SubjectKind kind = 0; kind < SUBJECT_KIND_COUNT; kind++)
        SUBJECT_FOREACH (subject, model, kind)
            if (subject->alert != ALERT_NONE && !subject->unlisted &&
                (danger = danger_of(&all, model, subject)))
                danger->unsilenced_alert = MAX(danger->unsilenced_alert, (Alert)subject->alert);

    for (SubjectKind kind = 0; kind < SUBJECT_KIND_COUNT; kind++)
        SUBJECT_FOREACH (subject, model, kind) {
            if (subject_alert(subject) == ALERT_NONE || !(danger = danger_of(&all, model, subject)) ||
                is_echo(&all, danger, subject))
                continue;
            danger->alert = MAX(danger->alert, subject_alert(subject));
            danger->time_to_limit_seconds =
                fmin(danger->time_to_limit_seconds, subject_outlook(subject).time_to_limit_seconds);
        }

    for (size_t i = 0; i < all.count; i++)
        if (all.items[i].alert != ALERT_NONE)
            ret->items[ret->count++] = all.items[i];
}
