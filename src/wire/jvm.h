/* What the JVM agent's memfd holds: a table as in table.h, and after it what only a JVM has. The rules of
 * table.h hold here too. */
#pragma once

#include "wire/table.h"

#define JVM_GREETING "{\"version\":1,\"agent\":\"jvm\"}\n"

enum {
    JVM_MAX_METHODS = 1 << 16, /* and types */
    JVM_MAX_NAME_BYTES = 4 << 20,
    JVM_NAME_SIZE = 1024, /* a longer name is cut */
};

/* The agent resolves names itself and has no modules. In their place a frame says whether it is a line of a
 * method, or the type that was allocated, which is the innermost node of each site. */
#define JVM_MODULE_METHOD 0xfffeU
#define JVM_MODULE_TYPE 0xfffdU

typedef enum JvmOomKind {
    JVM_OOM_HEAP,
    JVM_OOM_METASPACE,
    JVM_OOM_OTHER,
    JVM_OOM_KINDS,
} JvmOomKind;

enum {
    JVM_FLAG_HEAP_IS_SHARED = 1 << 0, /* as under ZGC, so that it is no part of the anonymous memory */
    JVM_FLAG_SAMPLER_TAKEN = 1 << 1,  /* by another agent, so there are no stacks */
};

/* For a figure that is not known, and for no limit. */
#define JVM_UNKNOWN UINT64_MAX

typedef struct JvmSpace {
    uint64_t used_bytes;
    uint64_t committed_bytes;
    uint64_t limit_bytes;
} JvmSpace;

/* The outcome of the latest forced collection. */
typedef struct JvmAnswer {
    uint64_t request; /* `collect_requests` as it stood before that began */
    uint64_t ran;     /* 0 if the JVM was asked and did not collect */
    uint64_t before_bytes;
    uint64_t after_bytes;
    uint64_t microseconds;
} JvmAnswer;

typedef struct JvmFigures {
    uint64_t sequence; /* 0 until the first writing, and odd during one */
    uint64_t flags;
    JvmSpace heap;
    JvmSpace metaspace;
    uint64_t collected_bytes; /* of the heap, in use after the latest collection of any kind */

    uint64_t collections;            /* of every kind, the next two included */
    uint64_t full_collections;       /* stopped the world, and left only what is reachable */
    uint64_t concurrent_collections; /* cycles that cover the old generation, or their pauses */
    JvmAnswer answer;
} JvmFigures;

typedef struct JvmHeader {
    uint64_t collect_requests;          /* the daemon raises it to ask for a collection */
    uint64_t oom_errors[JVM_OOM_KINDS]; /* raised at once, since the JVM may be about to die */
    uint32_t methods;                   /* handed out, as in TableHeader */
    uint32_t name_bytes;
    JvmFigures figures;
} JvmHeader;

/* Offsets in `names` of terminated strings. Offset 0 holds the empty one. */
typedef struct JvmMethod {
    uint32_t name; /* "java.util.ArrayList.grow", or for a type "byte[]" */
    uint32_t file;
} JvmMethod;

typedef struct JvmTable {
    Table table; /* with `agent` set to AGENT_JVM */
    JvmHeader header;

    /* The part of each site's live bytes that has outlived a collection. The rest is mostly garbage that has
     * not been found yet. */
    uint64_t survivor_bytes[TABLE_MAX_SITES];
    JvmMethod methods[JVM_MAX_METHODS];
    char names[JVM_MAX_NAME_BYTES];
} JvmTable;

static_assert(sizeof(JvmHeader) == 176 && sizeof(JvmTable) == 12987256, "the layout of version 1 is fixed");

/* A class file has 16 bits for a line; 0 is unknown. */
static inline uint64_t jvm_frame(uint32_t module, uint32_t method, uint16_t line)
{
    return table_frame(module, (uint64_t)method << 16 | line);
}

static inline uint32_t jvm_frame_method(uint64_t frame)
{
    return (uint32_t)(table_frame_address(frame) >> 16);
}

static inline uint16_t jvm_frame_line(uint64_t frame)
{
    return (uint16_t)frame;
}
