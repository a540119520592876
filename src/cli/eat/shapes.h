/* The structures that memmon eat builds. Nothing in them is ever freed: the eater's exit does that. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct ListNode ListNode;
typedef struct TreeNode TreeNode;

/* Start from `{ .obtained_bytes = ... }`. */
typedef struct Allocations {
    /* Rises as memory is touched, so that it is right whenever a kill comes. It includes malloc's own
     * headers, since they take room too. */
    volatile uint64_t *obtained_bytes;
    uint64_t noise;
    ListNode *newest; /* of the arrays, strings or list nodes */
    TreeNode *root;
    uint64_t tree_nodes;
} Allocations;

typedef struct Shape {
    const char *name;
    bool grows;

    /* Takes one chunk. Returns false if malloc refuses, keeping what it had given until then. */
    bool (*take)(Allocations *held, size_t bytes);
} Shape;

/* NULL names the default. Returns NULL for an unknown name. */
const Shape *shape_from_name(const char *name);
