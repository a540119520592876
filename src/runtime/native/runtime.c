/* Any program that calls malloc. A process needs no recognising to be one. */
#include <math.h>

#include "base/file.h"
#include "base/text.h"
#include "model/pool.h"
#include "runtime/runtimes.h"
#include "runtime/table.h"

/* The second reading shows whether a slot changed during the first. */
static void report_pools(Model *model, Process *process, int fd, const TableHeader *header)
{
    TableHeader again;

    if (header->pools[0].sequence == 0 || table_read_header(fd, &again) < 0)
        return;
    for (int i = 0; i < TABLE_MAX_POOLS; i++) {
        TablePool *slot = &again.pools[i];
        char name[POOL_NAME_SIZE];

        if (slot->sequence == 0 || slot->sequence % 2 != 0 ||
            memcmp(slot, &header->pools[i], sizeof *slot) != 0)
            continue;
        slot->name[sizeof slot->name - 1] = '\0';
        text_make_valid(name, sizeof name, slot->name);
        if (name[0] && !pool_name_is_native(name))
            pool_report(
                model, process, name,
                &(PoolReport){ (double)slot->used_bytes, NAN, NAN,
                               .limit_bytes = slot->limit_bytes > 0 ? (double)slot->limit_bytes : NAN });
    }
}

static void report_sampled(Model *model, Process *process, const TableHeader *header, const char *name,
                           double bytes, const Runtime *runtime)
{
    pool_report(model, process, name,
                &(PoolReport){ bytes, NAN, NAN, NAN, 0, runtime, (double)header->control.sample_bytes });
}

/* While sampling is off, new allocations are not seen, and the figures would be wrong. */
static void withdraw_sampled(Model *model, Process *process)
{
    process->native_heap_bytes = NAN;
    pool_withdraw(model, process, NATIVE_HEAP_POOL);
    pool_withdraw(model, process, NATIVE_MAPPINGS_POOL);
    pools_withdraw_all(model, process, &python_runtime);
}

static void report_heap(Model *model, Process *process, const TableHeader *header, const TableAnnex *annex)
{
    double bytes = table_live_total(header, annex), objects = table_live_bytes(&annex->python_objects);

    process->native_heap_bytes = bytes;
    report_sampled(model, process, header, NATIVE_HEAP_POOL, fmax(bytes - objects, 0), NULL);
    if (annex->python == PYTHON_FOLLOWED)
        report_sampled(model, process, header, PYTHON_HEAP_POOL, objects, &python_runtime);
    if (annex->mapped.born_bytes > 0)
        report_sampled(model, process, header, NATIVE_MAPPINGS_POOL, table_live_bytes(&annex->mapped), NULL);
}

static void note_failures(const Model *model, MappedTrend *mapped, int fd)
{
    uint32_t failures;

    if (file_read_exactly(fd, &failures, sizeof failures, TABLE_NOTES_OFFSET) < 0)
        return;
    if (failures > mapped->failures)
        mapped->failure_time = model->time;
    mapped->failures = failures;
}

static void read_table(Model *model, Process *process, int fd, const TableHeader *header)
{
    TableAnnex annex = annex_read(fd);

    if (process->mapped)
        note_failures(model, process->mapped, fd);
    process->python = (uint8_t)MIN(annex.python, PYTHON_FREE_THREADED);
    if (header->control.enabled)
        report_heap(model, process, header, &annex);
    else
        withdraw_sampled(model, process);
    report_pools(model, process, fd, header);
}

static void release_table(Model *model, Process *process)
{
    process->has_unsampled_heap = false;
    process->native_heap_bytes = NAN;
    process->python = PYTHON_ABSENT;
    while (process->pools)
        pool_free(model, process->pools);
}

static const char *problem(const Process *process)
{
    return runtime_problem(AGENT_PYTHON, process);
}

const Runtime native_runtime = {
    .kind = AGENT_NATIVE,
    .language = "python",
    .read_table = read_table,
    .release_table = release_table,
    .problem = problem,
};
