/* Gives the stacks of two profiles keys that are equal where the code is the same, even in another build. */
#pragma once

#include "cli/diff/saved-heap.h"

typedef enum Side {
    BEFORE,
    AFTER,
    SIDES,
} Side;

typedef struct KeyedStack {
    const SavedStack *stack;
    uint64_t key;      /* of the user's own functions in it, and of what it allocated */
    uint64_t site_key; /* of the innermost of them; the same wherever `key` is */
    Side side;
    bool is_nameless; /* its site has no name, and is not in both profiles' builds */
} KeyedStack;

/* Sorted by site, then by key, and then the largest first. It points into the heaps. */
typedef struct KeyedStacks {
    KeyedStack *items;
    size_t count;
} KeyedStacks;

/* Returns 0 or -ENOMEM. The caller frees the items. */
int stacks_match(const SavedHeap heaps[SIDES], KeyedStacks *ret);
