#include "agent/jvm/buffers.h"

static void count_collections(JvmDirect *figures, const Census *census, const CollectionCounts *counts)
{
    /* Dead buffers take too little of the heap to bring on an old cycle. */
    uint64_t concurrent = census->mixes_cycles ? 0 : counts->concurrent;
    /* G1 counts pauses, but ZGC and Shenandoah whole cycles. A leak may fill the pool within a few. */
    uint64_t whole = census->has_cycles ? concurrent : 0;

    figures->full_collections = counts->full + whole;
    figures->concurrent_collections = concurrent - whole;
}

void buffers_update(Buffers *buffers, const Census *census, JvmSpace now, uint64_t milliseconds)
{
    JvmDirect *figures = &buffers->figures;

    if (now.used_bytes == JVM_UNKNOWN)
        return;
    figures->used_bytes = now.used_bytes;
    figures->limit_bytes = now.limit_bytes;
    if (figures->collected_bytes != JVM_UNKNOWN && now.used_bytes < figures->collected_bytes)
        figures->collected_bytes = now.used_bytes;

    if (!buffers->is_cleaning && buffers->counts.all != census->counts.all) {
        buffers->counts = census->counts;
        buffers->is_cleaning = true;
        buffers->cleaning_since = milliseconds;
        buffers->least_bytes = now.used_bytes;
    }
    if (now.used_bytes < buffers->least_bytes)
        buffers->least_bytes = now.used_bytes;

    if (buffers->is_cleaning && milliseconds - buffers->cleaning_since >= BUFFERS_CLEANING_MILLISECONDS) {
        buffers->is_cleaning = false;
        figures->collected_bytes = buffers->least_bytes;
        count_collections(figures, census, &buffers->counts);
    }
}
