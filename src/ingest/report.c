#include "ingest/report.h"

#include <math.h>

#include "base/text.h"
#include "runtime/jvm/table.h"
#include "runtime/jvm/state.h"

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
        if (name[0] && !streq(name, NATIVE_HEAP_POOL))
            pool_report(model, process, name,
                        &(PoolReport){ (double)slot->used_bytes, NAN, NAN,
                                       slot->limit_bytes > 0 ? (double)slot->limit_bytes : NAN });
    }
}

/* While sampling is off, new allocations are not seen, and the figure would be wrong. */
static void report_heap(Model *model, Process *process, const TableHeader *header)
{
    PoolReport report = { table_live_total(header), NAN, NAN, NAN };

    if (header->control.enabled)
        pool_report(model, process, NATIVE_HEAP_POOL, &report);
    else
        pool_withdraw(model, process, NATIVE_HEAP_POOL);
}

static SpaceReading read_space(const JvmSpace *space)
{
    return (SpaceReading){ jvm_figure(space->used_bytes), jvm_figure(space->committed_bytes),
                           jvm_figure(space->limit_bytes) };
}

static void report_jvm(Model *model, Process *process, int fd)
{
    Jvm *jvm = jvm_get(model, process);
    JvmHeader header;
    int r = jvm ? jvm_table_read_header(fd, &header) : -ENOMEM;

    for (int kind = 0; (r == 0 || r == -EAGAIN) && kind < JVM_OOM_KINDS; kind++)
        jvm->oom_errors[kind] = (double)header.oom_errors[kind];
    if (r < 0)
        return;
    const JvmFigures *figures = &header.figures;
    JvmReading reading = {
        .heap = read_space(&figures->heap),
        .metaspace = read_space(&figures->metaspace),
        .collections = jvm_figure(figures->collections),
        .full_collections = jvm_figure(figures->full_collections),
        .concurrent_collections = jvm_figure(figures->concurrent_collections),
        .heap_is_shared = figures->flags & JVM_FLAG_HEAP_IS_SHARED,
    };
    double collected_bytes = reading.collections == 0 ? NAN : jvm_figure(figures->collected_bytes);

    jvm->sampler_taken = figures->flags & JVM_FLAG_SAMPLER_TAKEN;
    jvm_report(model, jvm, JVM_FROM_AGENT, &reading,
               isnan(collected_bytes) ? reading.heap.used_bytes : collected_bytes);
}

void report_table(Model *model, Process *process, const TableFile *file, const TableHeader *header)
{
    if (file->kind == AGENT_JVM) {
        report_jvm(model, process, file->fd);
        return;
    }
    report_heap(model, process, header);
    report_pools(model, process, file->fd, header);
}

void report_withdraw(Model *model, Process *process, AgentKind kind)
{
    if (kind == AGENT_JVM)
        jvm_free(model, process->jvm);
    while (kind == AGENT_NATIVE && process->pools)
        pool_free(model, process->pools);
    process->threads_searched = 0;
}
