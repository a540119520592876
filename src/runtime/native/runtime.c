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

/* While sampling is off, new allocations are not seen, and the figure would be wrong. */
static void report_sampled(Model *model, Process *process, const TableHeader *header, const char *name,
                           double bytes)
{
    PoolReport report = { bytes, NAN, NAN, .limit_bytes = NAN,
                          .sample_bytes = (double)header->control.sample_bytes };

    if (header->control.enabled)
        pool_report(model, process, name, &report);
    else
        pool_withdraw(model, process, name);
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
    report_sampled(model, process, header, NATIVE_HEAP_POOL, table_live_total(header, &annex));
    if (annex.mapped.born_bytes > 0)
        report_sampled(model, process, header, NATIVE_MAPPINGS_POOL, table_live_bytes(&annex.mapped));
    report_pools(model, process, fd, header);
}

static void release_table(Model *model, Process *process)
{
    process->has_unsampled_heap = false;
    while (process->pools)
        pool_free(model, process->pools);
}

const Runtime native_runtime = {
    .kind = AGENT_NATIVE,
    .language = "native",
    .read_table = read_table,
    .release_table = release_table,
};
