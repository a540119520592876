/* What the JVM agent keeps in the parts of a NamedTable that are a runtime's own. The rules of table.h hold
 * here too. */
#pragma once

#include "wire/table.h"

#define JVM_GREETING "{\"version\":1,\"agent\":\"jvm\"}\n"

/* In place of the options, when memmon detaches. The agent may answer with one of these. */
#define JVM_DETACH_OPTION "detach"

enum {
    JVM_WAS_DETACHED = 1,
    JVM_CAME_AT_START,
};

typedef enum JvmOomKind {
    JVM_OOM_HEAP,
    JVM_OOM_METASPACE,
    JVM_OOM_OTHER,
    JVM_OOM_KINDS,
} JvmOomKind;

enum {
    JVM_FLAG_HEAP_IS_SHARED = 1 << 0, /* as under ZGC, so that it is no part of the anonymous memory */
    JVM_FLAG_SAMPLER_TAKEN = 1 << 1,  /* by another agent, so there are no stacks */
    JVM_FLAG_HAS_DIRECT = 1 << 2,     /* the table has a JvmDirect; those of version 0.1 have names there */
};

/* At TABLE_NOTES_OFFSET. They are set at once and never cleared. */
enum {
    JVM_NOTE_WATCHED = 1 << 0,   /* if an OutOfMemoryError ends this JVM, the table will show it */
    JVM_NOTE_SHUT_DOWN = 1 << 1, /* in order, as by System.exit() or SIGTERM */
    JVM_NOTE_OOM_EXIT = 1 << 2,  /* by -XX:+ExitOnOutOfMemoryError */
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

/* Direct buffers. It is written under the figures' `sequence`. */
typedef struct JvmDirect {
    uint64_t used_bytes;
    uint64_t limit_bytes;
    uint64_t collected_bytes;  /* the least use since the latest collection; unknown before the first */
    uint64_t full_collections; /* these two count only what `collected_bytes` shows the effect of */
    uint64_t concurrent_collections;
} JvmDirect;

typedef struct JvmTable {
    Table table; /* with `agent` set to AGENT_JVM */
    JvmHeader header;
    TableNames named;
} JvmTable;

/* The header is full, so a JvmDirect lies between the empty name and the first real one. No name points
 * there, so a daemon that does not know of it is not disturbed. */
#define JVM_DIRECT_OFFSET (offsetof(JvmTable, named.names) + sizeof(uint64_t))
#define JVM_FIRST_NAME (sizeof(uint64_t) + sizeof(JvmDirect))

static_assert(JVM_DIRECT_OFFSET % sizeof(uint64_t) == 0, "it is aligned");

static_assert(sizeof(JvmTable) == sizeof(NamedTable) &&
                  offsetof(JvmTable, named) == offsetof(NamedTable, named) &&
                  offsetof(JvmTable, header.methods) == offsetof(NamedTable, counts),
              "it is a NamedTable");
