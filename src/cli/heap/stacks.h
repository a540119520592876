/* The stacks in the API's heap view, as text. */
#pragma once

#include "base/buffer.h"
#include "base/cjson.h"

/* One route through the program. Stacks that differ only in their lines are merged. */
typedef struct CallPath {
    char *names; /* outermost first, each followed by a newline */
    double weight;
} CallPath;

/* Sorted by name, so that paths with the same beginning are neighbours. Start from `{ 0 }`. */
typedef struct CallPaths {
    CallPath *items;
    size_t count;
    size_t capacity;
} CallPaths;

/* Weighs each stack by the member `weight_key`. The remainder is a path for the live bytes that no stack in
 * the reply has. Returns 0 or -ENOMEM. */
int call_paths_collect(CallPaths *paths, const cJSON *heap, const char *weight_key, bool with_remainder);
void call_paths_done(CallPaths *paths);

/* The names of a path with semicolons between them. One inside a name becomes a colon. */
void append_folded_names(Buffer *output, const char *names);

/* A stack's names, in the form of CallPath. The allocated type, if it has one, comes last. */
void append_stack_names(Buffer *output, const cJSON *stack);

/* The function, or else MODULE+OFFSET, or "[unknown]" for a Java frame. Always printable. */
void append_frame_name(Buffer *output, const cJSON *frame);

/* Past `room` bytes, writes template arguments as <...>, since they bury the function's own name. */
void append_abridged(Buffer *output, const char *name, size_t length, size_t room);
