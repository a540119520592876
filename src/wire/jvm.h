/* What the JVM agent keeps in the parts of a NamedTable that are a runtime's own. The rules of table.h hold
 * here too. */
#pragma once

#include "wire/table.h"

#define JVM_GREETING "{\"version\":1,\"agent\":\"jvm\"}\n"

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
    uint32_t methods;                   /* these two are the TableNameCounts */
    uint32_t name_bytes;
    JvmFigures figures;
} JvmHeader;

typedef struct JvmTable {
    Table table; /* with `agent` set to AGENT_JVM */
    JvmHeader header;
    TableNames named;
} JvmTable;

static_assert(sizeof(JvmTable) == sizeof(NamedTable) &&
                  offsetof(JvmTable, named) == offsetof(NamedTable, named) &&
                  offsetof(JvmTable, header.methods) == offsetof(NamedTable, counts),
              "it is a NamedTable");
