/* The performance counters that a HotSpot JVM keeps in a file for jstat. Its owner can write anything there,
 * and does while we read. No I/O. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The JVM's own bound on -XX:PerfDataMemorySize. */
enum {
    HSPERF_MAX_BYTES = 2 << 20
};

/* NAN where unknown. */
typedef struct SpaceReading {
    double used_bytes;
    double committed_bytes;
    double limit_bytes;
} SpaceReading;

/* The counts are of collections that have ended, and mean what they do in wire/jvm.h. */
typedef struct JvmReading {
    SpaceReading heap;
    SpaceReading metaspace;
    double collections;
    double full_collections;
    double concurrent_collections;
    double unusable_bytes; /* of the heap's limit: a survivor space that must stay empty */
    bool heap_is_shared;
    bool peaks_only; /* the use after collection is never shown */
} JvmReading;

typedef struct Hsperf {
    JvmReading reading;
    double tenured_bytes; /* in use outside eden; NAN unless a collection would leave eden empty */
    double start_unix_time;
} Hsperf;

/* Returns 0, -EAGAIN while the JVM is still starting, or -EBADMSG. */
int hsperf_parse(const void *data, size_t size, Hsperf *ret);
