#include "model/pool.h"

#include <math.h>
#include <stdio.h>

#include "model/ending.h"

double pool_consumption(const Pool *pool)
{
    return isnan(pool->report.consumption_bytes) ? pool->report.used_bytes : pool->report.consumption_bytes;
}

static void read_labels(const Subject *subject, Labels *labels)
{
    const Pool *pool = (const Pool *)subject;

    process_type.read_labels(&pool->process->subject, labels);
    labels->items[labels->count - 1].value = pool->name;
}

static void read_figures(UNUSED const Model *model, const Subject *subject, Figures *figures)
{
    const Pool *pool = (const Pool *)subject;

    figures->values[FIELD_CONSUMPTION] = pool_consumption(pool);
    figures->values[FIELD_USED] = pool->report.used_bytes;
    figures->values[FIELD_COMMITTED] = pool->report.committed_bytes;
    if (pool->report.runtime && pool->report.runtime->pool_figures)
        pool->report.runtime->pool_figures(pool, figures);

    OomErrors errors = pool_oom_errors(pool);
    for (size_t i = 0; i < errors.count; i++)
        figures->values[FIELD_OOM_ERRORS] = fmax(figures->values[FIELD_OOM_ERRORS], 0) + errors.counts[i];
}

OomErrors pool_oom_errors(const Pool *pool)
{
    OomErrors errors = { .count = 0 };

    if (pool->report.runtime && pool->report.runtime->oom_errors)
        pool->report.runtime->oom_errors(pool, &errors);
    return errors;
}

/* A pool also runs out when its process does. If that is unknown, its own limit is still worth having. */
static Headroom headroom(const Model *model, const Subject *subject, bool for_forecast)
{
    const Pool *pool = (const Pool *)subject;
    Headroom outer = process_type.headroom(model, &pool->process->subject, for_forecast);
    Headroom least = HEADROOM_ENDLESS;
    double limit = pool->report.limit_bytes, unusable = for_forecast ? pool->report.unusable_bytes : 0;

    if (isnan(limit))
        return outer;
    headroom_offer(&least,
                   (Headroom){ LIMIT_POOL, NULL, limit, limit - unusable - pool_consumption(pool), 0 });
    if (outer.kind != LIMIT_UNKNOWN)
        headroom_offer(&least, outer);
    return least;
}

static void describe(const Subject *subject, char *text, size_t size)
{
    const Pool *pool = (const Pool *)subject;

    snprintf(text, size, "pool %s of process %s (PID %d)", pool->name, process_program(pool->process),
             pool->process->pid);
}

static void revise_outlook(const Subject *subject, Outlook *outlook)
{
    const Pool *pool = (const Pool *)subject;

    if (pool->report.runtime && pool->report.runtime->revise_outlook)
        pool->report.runtime->revise_outlook(pool, outlook);
}

const SubjectType pool_type = {
    .kind = SUBJECT_POOL,
    .size = sizeof(Pool),
    .label_names = { PROCESS_LABEL_NAMES, "pool" },
    .read_labels = read_labels,
    .read_figures = read_figures,
    .headroom = headroom,
    .describe = describe,
    .revise_outlook = revise_outlook,
};

Pool *pool_find(const Process *process, const char *name)
{
    Pool *pool = process ? process->pools : NULL;

    while (pool && !streq(pool->name, name))
        pool = pool->next;
    return pool;
}

static bool has_room(const Model *model, const Process *process)
{
    size_t own = 0, users = 0;
    const Pool *pool;

    SUBJECT_FOREACH (pool, model, SUBJECT_POOL) {
        own += pool->process == process;
        users += pool->uid == process->status.uid;
    }
    return own < MAX_POOLS_PER_PROCESS && users < MAX_POOLS_PER_USER &&
           model->subjects[SUBJECT_POOL].count < MAX_POOLS;
}

static void sample(Model *model, Pool *pool)
{
    pool->subject.silent = pool->process->subject.silent;
    pool->subject.warming_up = pool->process->subject.warming_up;
    subject_sample(model, &pool->subject, pool_consumption(pool));
}

int pool_report(Model *model, Process *process, const char *name, const PoolReport *report)
{
    Pool *pool = pool_find(process, name);

    if (pool && report->runtime && !pool->report.runtime)
        return -EEXIST;
    if (!pool) {
        if (!has_room(model, process)) {
            model->health.bound_hits[BOUND_POOLS]++;
            return -EDQUOT;
        }
        if (!(pool = subject_new(model, &pool_type)))
            return -ENOMEM;
        snprintf(pool->name, sizeof pool->name, "%s", name);
        pool->process = process;
        pool->uid = process->status.uid;
        pool->next = process->pools;
        process->pools = pool;
    }
    pool->report = *report;
    return 0;
}

void pool_free(Model *model, Pool *pool)
{
    Pool **link = &pool->process->pools;

    alert_end(model, &pool->subject, pool->process, true);
    while (*link != pool)
        link = &(*link)->next;
    *link = pool->next;
    subject_free(model, &pool->subject);
}

void pool_withdraw(Model *model, Process *process, const char *name)
{
    Pool *pool = pool_find(process, name);

    if (pool)
        pool_free(model, pool);
}

void pools_withdraw_all(Model *model, Process *process, const Runtime *runtime)
{
    for (Pool *pool = process->pools, *next; pool; pool = next) {
        next = pool->next;
        if (pool->report.runtime == runtime)
            pool_free(model, pool);
    }
}

void pools_sample(Model *model)
{
    Pool *pool;

    SUBJECT_FOREACH (pool, model, SUBJECT_POOL)
        sample(model, pool);
}
