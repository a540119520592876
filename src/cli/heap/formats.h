/* The formats of memmon heap that are made from the API's heap view. Like a Writer, they do no I/O, and
 * report a lack of memory through the buffer. */
#pragma once

#include <stdbool.h>

#include "cli/heap/stacks.h"

typedef struct HeapReport {
    const cJSON *heap;
    const char *title; /* printable */
    bool is_growth;
    bool all_frames; /* those of libraries too */
} HeapReport;

typedef void HeapFormat(Buffer *output, const HeapReport *report);

HeapFormat heap_write_table, heap_write_json, heap_write_csv, heap_write_folded, heap_write_svg;

/* A stack's frames as in the table. The user's own line comes first, and what it called last. */
void heap_write_frames(Buffer *output, const cJSON *stack, bool all_frames);

/* The daemon's problem, or else why there are no stacks, or NULL. */
const char *heap_remark(const HeapReport *report);

/* What ranks the view's stacks. */
static inline const char *heap_weight_key(const HeapReport *report)
{
    return report->is_growth ? "growth_bytes_per_second" : "bytes";
}

/* The C and C++ runtimes are stripped nearly everywhere and are in every stack, so their lack of names is no
 * news. */
bool heap_module_is_runtime(const char *module);
