/* The figures and the heap profile of a Go program, which is the only kind whose memory the helper reads. The
 * result has counts and the names of functions, and none of the program's data or addresses.
 *
 * The stacks come in a memfd, as GoEntry after GoEntry. Each is followed by its frames from the outermost,
 * and a frame is a line in 4 bytes and then a function and a file, each terminated. */
#pragma once

#include "helper/operation.h"
#include "procfs/go/heap.h"

enum {
    GO_NAMED_BUCKETS = 63 << 10, /* later ones get no frames */
    GO_MAX_LISTING_BYTES = 16 << 20,
};

typedef struct GoRequest {
    uint32_t hint; /* from the last result, or 0 */
    uint8_t wants_stacks;
    uint8_t only_live;                        /* buckets that hold nothing now need no frames */
    uint8_t may_be_final;                     /* it is, if the program is stopped */
    uint8_t has_frames[GO_NAMED_BUCKETS / 8]; /* a bit for each bucket that needs none */
} GoRequest;

typedef struct GoResult {
    uint32_t hint;
    uint32_t collections;
    uint8_t has_own_reader; /* see GoVariables */
    uint8_t has_more;       /* buckets whose frames must wait for the next call */
    uint8_t is_final;       /* so what the runtime holds for itself is listed as freed */
    GoHeap heap;
    double stack_bytes; /* of all goroutines, or NAN */
} GoResult;

#define GO_CROWD UINT32_MAX

typedef struct GoEntry {
    uint32_t bucket; /* or GO_CROWD for goroutines, whose frames are their starter and their function */
    uint16_t frames;
    uint8_t has_frames; /* if not, they were not asked for, or must wait */
    uint8_t is_cut;
    double object_bytes;
    double allocated; /* samples, or goroutines */
    double freed;
} GoEntry;

extern const HelperOperation go_operation;
