/* Reads a Go runtime's figures, its heap profile and its goroutines, while it goes on running. */
#pragma once

#include "procfs/go/variables.h"

typedef struct GoHeap {
    int64_t sample_bytes;  /* 0 if the profile is off */
    uint64_t used_bytes;   /* with garbage */
    uint64_t marked_bytes; /* live at the latest collection; 0 before the first */
    uint64_t goal_bytes;   /* the size at which that was due */
    uint64_t limit_bytes;  /* GOMEMLIMIT, or 0 */
} GoHeap;

/* Returns 0, or -EPROTO if the figures make no sense. */
int go_read_heap(const GoImage *image, const GoVariables *variables, GoHeap *ret);

typedef struct GoPhase {
    uint32_t cycle;  /* rises as a collection ends its marking */
    bool is_swept;   /* what that collection found dead has been freed */
    bool is_flushed; /* the counts of the collection before it have been published */
} GoPhase;

GoPhase go_read_phase(const GoImage *image, const GoVariables *variables);

/* The samples of one size from one stack, as of a collection. */
typedef struct GoBucket {
    uint64_t stack; /* where its return addresses are, innermost first */
    uint32_t depth;
    uint64_t object_bytes;
    uint64_t allocated;
    uint64_t freed;
} GoBucket;

typedef struct GoProfile {
    GoBucket *buckets; /* oldest first, so each keeps its index; to be freed */
    size_t count;
    uint32_t collections; /* that the counts have been through */
} GoProfile;

int go_read_profile(const GoImage *image, const GoVariables *variables, GoProfile *ret);

enum {
    GO_MAX_CROWDS = 256
};

/* The goroutines that one statement has started on one function. The rest have both addresses 0. */
typedef struct GoCrowd {
    uint64_t starter; /* a return address */
    uint64_t function;
    double count;
    double stack_bytes;
} GoCrowd;

/* Of many goroutines it reads some, and scales them up. Returns how many crowds there are, or -EPROTO. */
int go_read_goroutines(const GoImage *image, const GoVariables *variables, GoCrowd ret[static GO_MAX_CROWDS]);
