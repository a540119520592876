#include "model/pool.h"

#include <math.h>
#include <stdio.h>

#include "model/alerts.h"
#include "runtime/jvm/state.h"
#include "model/model.h"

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
    jvm_pool_figures(pool, figures);
}

static void revise_outlook(const Subject *subject, Outlook *outlook)
{
    const Jvm *jvm = jvm_of_heap((const Pool *)subject);

    if (jvm)
        jvm_revise_outlook(jvm, subject, outlook);
}

const SubjectType pool_type = {
    .size = sizeof(Pool),
    .label_names = { PROCESS_LABEL_NAMES, "pool" },
    .read_labels = read_labels,
    .read_figures = read_figures,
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

    if (!pool) {
        if (!has_room(model, process)) {
            model->health.bound_hits[BOUND_POOLS]++;
            return -EDQUOT;
        }
        if (!(pool = subject_new(model, SUBJECT_POOL)))
            return -ENOMEM;
        snprintf(pool->name, sizeof pool->name, "%s", name);
        pool->process = process;
        pool->uid = process->status.uid;
        pool->next = process->pools;
        process->pools = pool;
    }
    pool->report = *report;
    pool->from_jvm = false;
    return 0;
}

void pool_free(Model *model, Pool *pool)
{
    Pool **link = &pool->process->pools;

    alerts_note_exit(&pool->subject);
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

void pools_sample(Model *model)
{
    Pool *pool;

    SUBJECT_FOREACH (pool, model, SUBJECT_POOL)
        sample(model, pool);
}
