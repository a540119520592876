/* Writes the table, from any number of threads, with no lock, allocation or system call. The daemon can write
 * to it too, so no index read back from it is trusted. */
#pragma once

#include <stdbool.h>

#include "agent/common/sampler.h"
#include "wire/annex.h"

/* For a module, node or site that there was no room for. */
#define RECORDER_FULL UINT32_MAX

/* The site of node 0, which every table has from the start. */
#define RECORDER_FRAMELESS_SITE 0

typedef struct HeapSample {
    SampleWeight weight;
    uint32_t site;
    uint16_t size_class;
    bool is_python; /* from the interpreter's allocators */
} HeapSample;

/* In place of a size class, for the samples that the annex sums. */
enum {
    RECORDER_MAPPED = TABLE_SIZE_CLASSES,
    RECORDER_INHERITED,
};

typedef struct ModuleName {
    const char *folder; /* put before the path as it is; may be empty */
    const char *path;
    const uint8_t *build_id;
    size_t build_id_length;
} ModuleName;

/* How much of each large array may be touched. An agent has one table, so the recorder keeps this itself. */
typedef struct TableCapacity {
    uint32_t path_bytes;
    uint32_t sites;
    uint32_t nodes;
} TableCapacity;

/* The table must be all zeros. */
void recorder_init(Table *table, const TableCapacity *capacity, const TableControl *control);

TableCapacity recorder_get_capacity(void);

/* For a single thread that writes to several tables, before it turns to another. */
void recorder_set_capacity(const TableCapacity *capacity);

/* Lowers the capacity towards `wanted`, as far as what is in use allows. Other threads may be writing, but
 * only one may be here. */
void recorder_shrink(Table *table, const TableCapacity *wanted);

/* Values beyond their limits read as the limits. */
TableControl recorder_get_control(const Table *table);
void recorder_set_control(Table *table, const TableControl *control);

/* Always adds one: the caller remembers which it has. */
uint32_t recorder_add_module(Table *table, const ModuleName *name);

/* Find or add. A stack is entered from node 0 and its outermost frame. Both pass RECORDER_FULL on. */
uint32_t recorder_child(Table *table, uint32_t parent, uint64_t frame);
uint32_t recorder_site(Table *table, uint32_t node, uint32_t marks);

/* Finds or adds the function of a named frame. `text` is as annex.h says, and `length` counts both of its
 * terminators. May return RECORDER_FULL. */
uint32_t recorder_function(Table *table, const char *text, size_t length);

/* A block is ANNEX_BLOCK_RANGES nodes that are set aside for another use, and `entry` is its place in the
 * annex. These return NULL if it has not been made, or cannot be. */
void *recorder_find_block(Table *table, const uint32_t *entry);
void *recorder_make_block(Table *table, uint32_t *entry);

/* From now on, the table also says what each site held when the heap was largest. */
void recorder_keep_peaks(Table *table);

void recorder_count_birth(Table *table, const HeapSample *sample);
void recorder_count_death(Table *table, const HeapSample *sample);
void recorder_count_late_death(Table *table, const HeapSample *sample); /* as well */
void recorder_count_drop(Table *table);                                 /* of a sample's stack */
void recorder_count_loss(Table *table);                                 /* of a whole sample */

/* Returns 0, -EINVAL for a bad name, -ENOSPC, or -EAGAIN while another thread is stuck in adding a pool. */
int recorder_report_pool(Table *table, const char *name, uint64_t used_bytes, uint64_t limit_bytes);

/* Copies what is in use into a table of zeros. Nobody may be writing to either. */
void recorder_copy(Table *to, const Table *from);
