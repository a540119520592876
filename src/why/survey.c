#include "why/survey.h"

#include <stdio.h>

#include "why/rise.h"

const Survey *survey_of(const Model *model, const Subject *subject)
{
    return hashmap_get(&model->survey_by_serial, subject->serial);
}

static double pool_size(const Pool *pool)
{
    return fmax(fmax(pool->report.committed_bytes, pool->report.used_bytes), 0);
}

/* A runtime maps its pools, and a program mostly takes its own from malloc. */
static void take_pool(Parts *bytes, PartKind kind, const Pool *pool)
{
    static const PartKind of_runtime[] = { KIND_MAPPINGS, KIND_UNKNOWN, KIND_SHARED_MEMORY, KIND_HEAP };
    static const PartKind of_program[] = { KIND_HEAP, KIND_MAPPINGS, KIND_UNKNOWN, KIND_SHARED_MEMORY };
    double left = pool_size(pool);

    for (size_t i = 0; i < ARRAY_SIZE(of_runtime); i++)
        left = parts_move(bytes, (pool->report.runtime ? of_runtime : of_program)[i], kind, left);
}

/* The largest comes last and takes what is left, since much of it may never have been touched. Returns
 * whether they are the pools of the reading before. */
static bool take_pools(Survey *survey, const Process *process, Parts *bytes)
{
    char names[MAX_POOL_PARTS][POOL_NAME_SIZE] = { "" };
    const Pool *pools[MAX_POOL_PARTS];
    int count = 0, largest = 0;

    for (const Pool *pool = process->pools; pool && count < MAX_POOL_PARTS; pool = pool->next)
        if (!pool_name_is_native(pool->name)) {
            pools[count] = pool;
            largest = pool_size(pool) > pool_size(pools[largest]) ? count : largest;
            snprintf(names[count++], POOL_NAME_SIZE, "%s", pool->name);
        }
    for (int i = 1; i <= count; i++)
        take_pool(bytes, KIND_FIRST_POOL + (largest + i) % count, pools[(largest + i) % count]);

    bool same = memcmp(names, survey->pool_names, sizeof names) == 0;
    memcpy(survey->pool_names, names, sizeof names);
    return same;
}

static double anonymous_bytes(const Pages *pages)
{
    return pages->bytes[MAPPING_HEAP] + pages->bytes[MAPPING_STACK] + pages->bytes[MAPPING_OTHER];
}

/* Pages also stop being shared when they are freed. */
static double copied_since(const Reading *before, const Pages *pages)
{
    double freed = fmax(anonymous_bytes(&before->pages) - anonymous_bytes(pages), 0);

    return fmax(before->copied_bytes + before->pages.forked_bytes - pages->forked_bytes - freed, 0);
}

void survey_add(Survey *survey, const Process *process, double time, const Pages *pages,
                const Descriptors *descriptors)
{
    Reading now = { .time = time };
    double *bytes = now.bytes.of;

    bytes[KIND_SHARED_MEMORY] =
        fmax(process->status.shmem_bytes, 0) + (descriptors ? descriptors->nameless_bytes : 0);
    bytes[KIND_TMPFS] = descriptors ? descriptors->tmpfs_bytes : 0;
    if (pages) {
        now.pages = *pages;
        bytes[KIND_HEAP] = pages->bytes[MAPPING_HEAP];
        bytes[KIND_THREAD_STACKS] = pages->bytes[MAPPING_STACK];
        bytes[KIND_MAPPINGS] = pages->bytes[MAPPING_OTHER];
        now.copied_bytes = copied_since(&survey->latest, pages);
    } else {
        bytes[KIND_UNKNOWN] = fmax(process->status.anon_bytes + process->status.swap_bytes, 0);
    }

    if (!take_pools(survey, process, &now.bytes) || survey->latest.time == 0) {
        survey->older = survey->newer = now;
        survey->first_time = time;
    } else if (time - survey->newer.time >=
               breakdown_period_seconds(&process->subject, time - survey->first_time)) {
        survey->older = survey->newer;
        survey->newer = survey->latest;
    }
    survey->latest = now;
}

bool survey_may_hide_growth(const Survey *survey)
{
    const Reading *latest = &survey->latest;

    return latest->pages.forked_bytes >= 4 * MIN_RISE_BYTES ||
           latest->bytes.of[KIND_SHARED_MEMORY] + latest->bytes.of[KIND_TMPFS] >= MIN_RISE_BYTES;
}
