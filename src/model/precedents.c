#include "model/precedents.h"

#include <math.h>

#include "model/pool.h"

/* One run that ended well may have been a leak that someone stopped. */
enum {
    MIN_RUNS = 2
};

/* A cgroup's growth is its jobs' if it is no more than this many times their size. */
#define RISE_MARGIN 1.1

/* As for one job: together they must leave this share of the limit. */
#define SPARE_SHARE 0.1

void process_set_precedent(Process *process, Precedent precedent)
{
    process->precedent = precedent.runs >= MIN_RUNS ? precedent : (Precedent){ 0 };
}

static bool is_usual(const Model *model, const Process *process)
{
    return precedent_covers(&process->precedent, model->time - process->start_time,
                            process_consumption(process), process->subject.headroom_bytes);
}

/* A job counts if it grows, or has started during the scope's growth. */
static bool grows_by_usual_jobs(const Model *model, const Subject *scope)
{
    const Cgroup *cgroup = scope->kind == SUBJECT_CGROUP ? (const Cgroup *)scope : NULL;
    const Growth *growth = &scope->estimator.forecast.growth;
    double bytes = 0, to_come = 0, seconds = growth_rise(growth) / growth->bytes_per_second;
    const Process *process;

    SUBJECT_FOREACH (process, model, SUBJECT_PROCESS) {
        if (!cgroup_is_within(process->cgroup, cgroup))
            continue;
        if (process->subject.growing && !process->subject.is_usual)
            return false;
        if (!is_usual(model, process) ||
            (!process->subject.growing && model->time - process->start_time > 2 * seconds))
            continue;
        bytes += process_consumption(process);
        to_come += fmax(process->precedent.peak_bytes - process_consumption(process), 0);
    }
    return growth_rise(growth) <= RISE_MARGIN * bytes &&
           scope->headroom_bytes - to_come >=
               SPARE_SHARE * (scope->estimator.last_bytes + scope->headroom_bytes);
}

static bool grows_with_usual_job(const Model *model, const Pool *pool)
{
    return is_usual(model, pool->process) &&
           subject_forecast_headroom(model, &pool->subject).kind != LIMIT_POOL;
}

static void set_usual(Subject *subject, bool is_usual)
{
    if (subject->is_usual == is_usual)
        return;
    subject->is_usual = is_usual;
    subject->alert = (uint8_t)subject_outlook(subject).alert;
}

void precedents_apply(Model *model)
{
    Subject *subject;

    for (size_t i = 0; i < model->growing.count; i++)
        if ((subject = hashmap_get(&model->by_serial, model->growing.serials[i])))
            set_usual(subject, is_usual(model, (const Process *)subject));
    for (SubjectKind kind = SUBJECT_HOST; kind <= SUBJECT_CGROUP; kind++)
        SUBJECT_FOREACH (subject, model, kind)
            set_usual(subject,
                      subject->estimator.forecast.alert != ALERT_NONE && grows_by_usual_jobs(model, subject));
    SUBJECT_FOREACH (subject, model, SUBJECT_POOL)
        set_usual(subject, subject->growing && grows_with_usual_job(model, (const Pool *)subject));
}
