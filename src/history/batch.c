#include "history/batch.h"

/* With its texts. */
enum {
    USUAL_SERIES_BYTES = sizeof(Series) + 128
};

void batch_describe(Batch *batch, uint64_t serial, const Series *series, bool wants_precedent)
{
    CLEANUP(freep) Series *copy = series_copy(series);

    if (!copy || array_reserve(&batch->descriptions, &batch->description_capacity,
                               batch->description_count + 1, sizeof(Description)) < 0)
        batch->failed = true;
    else
        batch->descriptions[batch->description_count++] =
            (Description){ serial, TAKE_POINTER(copy), .wants_precedent = wants_precedent };
}

void batch_add_casualty(Batch *batch, Casualty casualty)
{
    if (array_reserve(&batch->casualties, &batch->casualty_capacity, batch->casualty_count + 1,
                      sizeof casualty) == 0)
        batch->casualties[batch->casualty_count++] = casualty;
}

size_t batches_bytes(const Batch *batch)
{
    size_t bytes = 0;

    for (; batch; batch = batch->next)
        bytes += sizeof *batch + (batch->segments.capacity + batch->past.capacity) * sizeof(Segment) +
                 batch->description_count * (sizeof(Description) + USUAL_SERIES_BYTES) +
                 batch->casualty_capacity * sizeof(Casualty);
    return bytes;
}

void batches_free(Batch *batch)
{
    for (Batch *next; batch; batch = next) {
        next = batch->next;
        for (size_t i = 0; i < batch->description_count; i++)
            free(batch->descriptions[i].series);
        free(batch->descriptions);
        free(batch->casualties);
        free(batch->segments.items);
        free(batch->past.items);
        free(batch);
    }
}
