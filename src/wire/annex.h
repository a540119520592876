/* What a table holds beyond its first layout. All of it lies where a daemon that does not know of it never
 * looks, and it has a version of its own. The rules of table.h hold here too. */
#pragma once

#include "wire/table.h"

#define ANNEX_MAGIC UINT64_C(0x0078656e6e614d00)

enum {
    ANNEX_VERSION = 1,

    ANNEX_RANGE_BLOCKS = 128,
    ANNEX_BLOCK_RANGES = 256,
    ANNEX_MAX_RANGES = ANNEX_RANGE_BLOCKS * ANNEX_BLOCK_RANGES,

    ANNEX_BLOCK_PEAKS = ANNEX_BLOCK_RANGES,
    ANNEX_PEAK_BLOCKS = TABLE_MAX_SITES / ANNEX_BLOCK_PEAKS,
};

enum {
    ANNEX_HAS_FORKED = 1 << 0, /* so a child may have inherited from it */
    ANNEX_DETACHED = 1 << 1,   /* for an agent that cannot unmap its table */
    ANNEX_HAS_ENDED = 1 << 2,  /* in order, under memmon run; its ranges say how much of each was resident */
};

/* What the native agent has found of a Python interpreter that runs in its process. */
typedef enum AnnexPython {
    PYTHON_ABSENT,
    PYTHON_FOLLOWED,
    PYTHON_UNKNOWN_VERSION,
    PYTHON_FREE_THREADED,
} AnnexPython;

/* It follows the TableSockets, at the start of `paths`. */
typedef struct TableAnnex {
    uint64_t magic;
    uint32_t version;
    uint32_t flags;
    uint64_t attach_unix_seconds; /* 0 if the agent was there from the start */
    uint64_t family;              /* shared with the tables that it inherited from */

    /* The sums of the sites that are in no size class. A mapping counts by what is resident, which its agent
     * cannot know. So the daemon writes the counts of the native agent's mapped sites, and their sum. */
    TableCounts mapped;
    TableCounts unclassed; /* inherited, or of unknown sizes; and not mapped */

    uint32_t ranges;       /* no later slot has been used */
    uint32_t range_serial; /* rises with each range that is added or changed */
    uint32_t range_splits;
    uint32_t python;                           /* an AnnexPython */
    uint32_t range_blocks[ANNEX_RANGE_BLOCKS]; /* the first of the nodes in whose place each lies, or 0 */

    TableCounts python_objects; /* the part of the heap that Python's allocators gave out */
    uint64_t round; /* if the heap's counts change only at collections, it rises with each; else it is 0 */

    uint64_t uncounted_samples; /* those of the dropped ones that are in no count */

    /* Only under memmon run, and of the heap but for what was inherited. */
    uint64_t own_bytes;
    uint64_t peak_bytes;
    uint64_t peak_serial;                    /* rises with each new peak; 0 if they are not kept */
    uint32_t peak_blocks[ANNEX_PEAK_BLOCKS]; /* as for ranges, with a TablePeak for each site */
} TableAnnex;

#define ANNEX_OFFSET (offsetof(Table, paths) + sizeof(TableSockets))

/* A sampled mapping, or a part of one that is left. */
typedef struct TableRange {
    uint64_t extent; /* see range_extent(); written last, and up to RANGE_BEING_FILLED it holds none */
    uint32_t site;
    uint32_t objects; /* how many mappings it stands for, in parts of TABLE_OBJECT_SCALE */
    uint32_t serial;
    uint32_t notes; /* RANGE_IS_OF_FILE, and below that the resident units of 4 KiB at exit */
} TableRange;

/* What a site held at the peak, saved when it first changes after that. A site that has not changed since
 * holds the same still, so a new peak needs no copying. */
typedef struct TablePeak {
    uint64_t serial; /* of the peak */
    uint64_t bytes;
    uint64_t objects;
} TablePeak;

static_assert(ANNEX_OFFSET % 8 == 0 && sizeof(TableAnnex) == 1208 &&
                  sizeof(TableRange) == sizeof(TableNode) && sizeof(TablePeak) == sizeof(TableNode),
              "the layout of version 1 is fixed");

/* In a table that is no NamedTable, a named frame's function is a node. In the place of that one and the next
 * lie the function's name and file, each terminated. */
enum {
    ANNEX_FUNCTION_BYTES = 1024
};

/* Nodes with this in place of a module are the writer's index of those functions. No site leads to them. */
#define ANNEX_MODULE_INDEX 0xfffbU

/* A daemon keeps what it has learnt of growth in this part of `paths`, unless the paths come near it. */
enum {
    ANNEX_MEMORY_BYTES = 64 << 10
};

#define ANNEX_MEMORY_OFFSET (offsetof(Table, paths) + TABLE_MAX_PATH_BYTES - ANNEX_MEMORY_BYTES)

enum {
    RANGE_BEING_FILLED = 1,
    RANGE_UNIT_BITS = 12,
    RANGE_LENGTH_BITS = 27,

    /* The C library unmaps a thread's stack unseen, so it counts only while it looks like one. */
    RANGE_IS_STACK = 1 << RANGE_LENGTH_BITS,

    RANGE_IS_OF_FILE = 1 << 30,
};

#define RANGE_MAX_END (UINT64_C(1) << 48)
#define RANGE_MAX_BYTES ((uint64_t)(RANGE_IS_STACK - 1) << RANGE_UNIT_BITS)

/* One word, so that it changes at once. Both ends are multiples of 4 KiB. `kind` is RANGE_IS_STACK or 0. */
static inline uint64_t range_extent(uint64_t start, uint64_t end, uint64_t kind)
{
    return start >> RANGE_UNIT_BITS << (RANGE_LENGTH_BITS + 1) | kind | (end - start) >> RANGE_UNIT_BITS;
}

static inline uint64_t range_start(uint64_t extent)
{
    return extent >> (RANGE_LENGTH_BITS + 1) << RANGE_UNIT_BITS;
}

static inline uint64_t range_end(uint64_t extent)
{
    return range_start(extent) + ((extent & (RANGE_IS_STACK - 1)) << RANGE_UNIT_BITS);
}

static inline TableAnnex *table_annex(Table *table)
{
    return (TableAnnex *)((char *)table + ANNEX_OFFSET);
}
