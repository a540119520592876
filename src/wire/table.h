/* The table that an agent keeps in a sealed memfd, and passes to the daemon over agent.sock. The agent needs
 * no thread and no system call to report, and the daemon can read the table even after the process was
 * killed.
 *
 * Agents outlive upgrades of the daemon: to change the layout, raise the version and go on reading the old
 * ones. Both sides run on one host, so numbers are in its byte order; widths and offsets are the same for 32
 * and 64 bits. Neither side trusts an index that it reads from here. The file is sparse, and only what is
 * used takes memory. */
#pragma once

#include <assert.h>
#include <stddef.h>
#include <stdint.h>

#include "wire/runtimes.h"

#define TABLE_MAGIC UINT64_C(0x6d656d6d6f6e5442)

/* By this a daemon finds the tables of agents that are older than itself. */
#define TABLE_MEMFD_NAME "memmon"

/* memmon run sets this to 1. The agents then settle what is held at exit, and the JVM's keeps its peak. */
#define RUN_VARIABLE "MEMMON_REPORT_AT_EXIT"

/* The line that the memfd is attached to. */
#define TABLE_GREETING "{\"version\":1,\"agent\":\"native\"}\n"

enum {
    TABLE_VERSION = 1,

    TABLE_MAX_MODULES = 1024,
    TABLE_MAX_PATH_BYTES = 256 << 10, /* of all modules together */
    TABLE_MAX_NODES = 1 << 18,
    TABLE_MAX_SITES = 1 << 15,
    TABLE_MAX_FUNCTIONS = 1 << 16, /* and types */
    TABLE_MAX_NAME_BYTES = 4 << 20,
    TABLE_NAME_SIZE = 1024, /* a longer name is cut */
    TABLE_MAX_GARBAGE = 4096,
    TABLE_MAX_POOLS = 16,
    TABLE_MAX_DEPTH = 128, /* a deeper stack keeps its innermost frames */
    TABLE_SIZE_CLASSES = 40,
    TABLE_POOL_NAME_SIZE = 64,
    TABLE_BUILD_ID_SIZE = 32,
    TABLE_MAX_SOCKETS = 2,
    TABLE_SOCKET_PATH_SIZE = 108,

    /* Estimated counts of objects are fractions, in these parts. */
    TABLE_OBJECT_SCALE = 1024,

    TABLE_DEFAULT_SAMPLE_BYTES = 512 << 10,
    TABLE_DEFAULT_GARBAGE = 200,
};

#define TABLE_MAX_SAMPLE_BYTES (UINT64_C(1) << 32)

/* Both sides write this. The agent looks at it whenever its countdown runs out. */
typedef struct TableControl {
    uint64_t sample_bytes; /* the mean distance between samples; 0 samples everything */
    uint32_t garbage;      /* how many recent samples and frequent stacks to show, up to TABLE_MAX_GARBAGE */
    uint32_t enabled;
} TableControl;

/* Estimates for all allocations, not only the sampled ones. They only rise, by atomic additions; what is live
 * is the difference. A sample's death takes away exactly what its birth added. */
typedef struct TableCounts {
    uint64_t born_bytes;
    uint64_t born_objects;
    uint64_t dead_bytes;
    uint64_t dead_objects;
} TableCounts;

typedef struct TableModule {
    uint32_t path_offset; /* in `paths` */
    uint16_t path_length; /* written last; 0 until the entry is complete */
    uint16_t build_id_length;
    uint8_t build_id[TABLE_BUILD_ID_SIZE];
} TableModule;

/* No module's path starts like this. */
#define TABLE_SOCKETS_MARK "\0socket"

/* Where the agent looks for a daemon, in order and as its process sees the files. It may be at the start of
 * `paths`; a table without it does not say. */
typedef struct TableSockets {
    char mark[sizeof(TABLE_SOCKETS_MARK)];
    char paths[TABLE_MAX_SOCKETS][TABLE_SOCKET_PATH_SIZE]; /* empty if unused */
} TableSockets;

/* Stacks share their outer frames in a tree that only grows. Node 0 is the root, and in place of a frame
 * it has the stamp of the last daemon that was offered the table, or 0. A parent comes before its children.
 * Module 0 is the main program. */
typedef struct TableNode {
    uint64_t frame; /* see table_frame() */
    uint32_t parent;
    uint32_t first_child; /* this and the rest are the agent's own */
    uint32_t next_sibling;
    uint32_t site;
} TableNode;

/* A stack that has allocated. Its nodes and modules are complete before it counts anything. */
typedef struct TableSite {
    uint32_t node;  /* the innermost frame; 0 if the stack could not be walked */
    uint32_t notes; /* see TABLE_MARKS and TABLE_LATE_DEATH; in the first site, see TABLE_NOTES_OFFSET */
    TableCounts counts;
} TableSite;

/* Death number n, from 1, goes to slot (n - 1) % TABLE_MAX_GARBAGE. The writer clears `number`, fills in the
 * rest, and then sets it. */
typedef struct TableGarbage {
    uint64_t number;
    uint64_t bytes;
    uint32_t objects;
    uint32_t site;
} TableGarbage;

/* `sequence` is 0 in a free slot, and odd while the slot is being written. */
typedef struct TablePool {
    uint64_t sequence;
    uint64_t used_bytes;
    uint64_t limit_bytes; /* 0 for none */
    char name[TABLE_POOL_NAME_SIZE];
} TablePool;

typedef struct TableHeader {
    uint64_t magic;
    uint32_t version;
    uint32_t agent; /* an AgentKind */
    TableControl control;

    uint64_t samples;
    uint64_t dropped_samples; /* some table was full; they lost their stack, or are in no count */
    uint64_t deaths;          /* of samples */

    /* Entries handed out, of which the last may not be complete. */
    uint32_t modules;
    uint32_t path_bytes;
    uint32_t nodes;
    uint32_t sites;

    TableCounts size_classes[TABLE_SIZE_CLASSES]; /* see table_size_class(); they add up to the whole heap */
    TablePool pools[TABLE_MAX_POOLS];
} TableHeader;

typedef struct Table {
    TableHeader header;
    TableModule modules[TABLE_MAX_MODULES];
    char paths[TABLE_MAX_PATH_BYTES];
    TableGarbage garbage[TABLE_MAX_GARBAGE];
    TableSite sites[TABLE_MAX_SITES];
    TableNode nodes[TABLE_MAX_NODES];
} Table;

/* What tells whether the process ended for lack of memory. The native agent counts failed allocations here,
 * and the JVM agent keeps its JVM_NOTE flags. Agents of version 0.1 leave it 0. */
#define TABLE_NOTES_OFFSET offsetof(Table, sites[0].notes)

/* Offsets in `names` of terminated strings. Offset 0 holds the empty one. */
typedef struct TableFunction {
    uint32_t name; /* "java.util.ArrayList.grow", or for a type "byte[]" */
    uint32_t file;
} TableFunction;

/* Entries handed out, as in TableHeader. */
typedef struct TableNameCounts {
    uint32_t functions;
    uint32_t name_bytes;
} TableNameCounts;

typedef struct TableNames {
    /* Where a collector runs, the part of each site's live bytes that has outlived a collection. The rest is
     * mostly garbage that has not been found yet. */
    uint64_t survivor_bytes[TABLE_MAX_SITES];
    TableFunction functions[TABLE_MAX_FUNCTIONS];
    char names[TABLE_MAX_NAME_BYTES];
} TableNames;

/* An agent that resolves names itself makes its file this long. Its stacks may mix names and addresses. */
typedef struct NamedTable {
    Table table;
    uint64_t runtime_before[4]; /* the runtime's own, like the next but one */
    TableNameCounts counts;
    uint64_t runtime_after[17];
    TableNames named;
} NamedTable;

static_assert(sizeof(TableHeader) == 2760 && sizeof(Table) == 8006344 && sizeof(NamedTable) == 12987256,
              "the layout of version 1 is fixed");

/* For code that belongs to no module, such as a JIT's. Its address is left out, as it would reveal the
 * layout. */
#define TABLE_NO_MODULE 0xffffU

/* In place of a module, a frame may say that it is a line of a named function, or the type that was
 * allocated, which is the innermost node of its site. Its language is that of the table's agent. */
#define TABLE_MODULE_FUNCTION 0xfffeU
#define TABLE_MODULE_TYPE 0xfffdU

/* Or it may be no frame, and have these bits as its address. Such a node ends a site, even after its type. */
#define TABLE_MODULE_MARKS 0xfffcU

enum {
    TABLE_MARK_CUT = 1 << 0,       /* outer frames are missing */
    TABLE_MARK_MAPPED = 1 << 1,    /* memory outside the heap, and so in no size class */
    TABLE_MARK_INHERITED = 1 << 2, /* allocated before a fork, and in no size class either */
    TABLE_MARKS = (1 << 3) - 1,

    /* Above the marks, a native site with an annex counts its samples that died after their thread had taken
     * another. The rest were temporaries, which say nothing of how steady the site is. */
    TABLE_LATE_DEATH = 1 << 8,
    TABLE_MAX_LATE_DEATHS = 1 << 20,
};

/* `address` is a return address less one, as the module's ELF file numbers it. */
static inline uint64_t table_frame(uint32_t module, uint64_t address)
{
    return (uint64_t)module << 48 | (address & ((UINT64_C(1) << 48) - 1));
}

static inline uint32_t table_frame_module(uint64_t frame)
{
    return (uint32_t)(frame >> 48);
}

static inline uint64_t table_frame_address(uint64_t frame)
{
    return frame & ((UINT64_C(1) << 48) - 1);
}

/* Line 0 is unknown. */
static inline uint64_t table_named_frame(uint32_t module, uint32_t function, uint16_t line)
{
    return table_frame(module, (uint64_t)function << 16 | line);
}

static inline uint32_t table_frame_function(uint64_t frame)
{
    return (uint32_t)(table_frame_address(frame) >> 16);
}

static inline uint16_t table_frame_line(uint64_t frame)
{
    return (uint16_t)frame;
}

/* Class n holds sizes up to 16 << n; the last holds the rest. */
static inline unsigned table_size_class(uint64_t bytes)
{
    unsigned index = bytes <= 16 ? 0 : 60 - (unsigned)__builtin_clzll(bytes - 1);

    return index < TABLE_SIZE_CLASSES ? index : TABLE_SIZE_CLASSES - 1;
}

static inline uint64_t table_size_class_max(unsigned index)
{
    return UINT64_C(16) << index;
}
