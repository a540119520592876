#include "model/limit-alert.h"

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
static LimitAlert *limit_alert_of(LimitAlerts *limits, const Model *model, const Subject *subject)
{
    Headroom room = subject_forecast_headroom(model, subject);
    const Subject *holder = subject->kind == SUBJECT_POOL && room.kind != LIMIT_POOL
                                ? &((const Pool *)subject)->process->subject
                                : subject;
    const Subject *owner = limit_is_of_host(room.kind) ? &model->host->subject
                           : room.cgroup               ? &room.cgroup->subject
                                                       : holder;
    size_t i = 0;

    while (i < limits->count && limits->items[i].owner != owner)
        i++;
    if (room.kind == LIMIT_UNKNOWN || i == MAX_LIMIT_ALERTS)
        return NULL;
    if (i == limits->count)
        limits->items[limits->count++] =
            (LimitAlert){ room.kind, owner, ALERT_NONE, ALERT_NONE, NAN, room.limit_bytes, NAN, NULL, 0 };
    return &limits->items[i];
}

/* Growth under a tighter limit also counts toward whatever is around that, but will never reach the limits
 * there. */
static bool is_echo(const LimitAlerts *limits, const LimitAlert *own, const Subject *subject)
{
    for (const LimitAlert *inner = limits->items; inner < limits->items + limits->count; inner++)
        if (inner != own && inner->unsilenced_alert >= subject_alert(subject) &&
            contains(subject, inner->owner))
            return true;
    return false;
}

void limit_alerts_find(const Model *model, LimitAlerts *ret)
{
    const Subject *subject;
    LimitAlert *limit;
    LimitAlerts all;

    all.count = ret->count = 0;
    for (SubjectKind kind = 0; kind < SUBJECT_KIND_COUNT; kind++)
        SUBJECT_FOREACH (subject, model, kind)
            if (subject->alert != ALERT_NONE && !subject->unlisted &&
                (limit = limit_alert_of(&all, model, subject)))
                limit->unsilenced_alert = MAX(limit->unsilenced_alert, (Alert)subject->alert);

    for (SubjectKind kind = 0; kind < SUBJECT_KIND_COUNT; kind++)
        SUBJECT_FOREACH (subject, model, kind) {
            if (subject_alert(subject) == ALERT_NONE || !(limit = limit_alert_of(&all, model, subject)) ||
                (isnan(subject_stall_share(subject)) && is_echo(&all, limit, subject)))
                continue;
            if (subject_alert(subject) > limit->alert)
                limit->worst = subject;
            limit->growth_bytes_per_second =
                fmax(limit->growth_bytes_per_second, subject_outlook(subject).growth_bytes_per_second);
            limit->alert = MAX(limit->alert, subject_alert(subject));
            limit->stall_share = fmax(limit->stall_share, subject_stall_share(subject));
            limit->time_to_limit_seconds =
                fmin(limit->time_to_limit_seconds, subject_outlook(subject).time_to_limit_seconds);
        }

    for (size_t i = 0; i < all.count; i++)
        if (all.items[i].alert != ALERT_NONE)
            ret->items[ret->count++] = all.items[i];
}
