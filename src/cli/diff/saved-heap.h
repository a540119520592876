/* The live heap in a pprof profile: memmond's, of any runtime, or Go's own. */
#pragma once

#include <stdint.h>

#include "base/error.h"

enum {
    SAVED_MAX_ENTRIES = 2 << 20, /* of each kind: strings, functions, lines, samples and so on */
    SAVED_MAX_DEPTH = 4096,
    SAVED_MAX_FRAMES = 16 << 20,      /* in all stacks together */
    SAVED_MAX_NAME_BYTES = 512 << 20, /* with a name counted each time that it is used */
    SAVED_MAX_COMMENTS = 8,           /* later ones are left out */
};

/* Strings are raw bytes, and empty if unknown. */
typedef struct SavedFrame {
    const char *function;
    const char *file;
    const char *module;
    const char *build_id;
    const char *language; /* NULL for native code */
    uint64_t offset;      /* in the module */
    uint32_t line;
    bool inlined;
    bool library;
} SavedFrame;

typedef struct SavedStack {
    double bytes;   /* above 0 */
    double objects; /* 0 if unknown */
    const char *type;
    uint32_t first_call;
    uint32_t depth;
    int site; /* the index of the user's own line, or -1 */
    bool mapped;
    bool cut;
} SavedStack;

#define SAVED_ARRAY(type) \
    struct { \
        type *items; \
        size_t count; \
        size_t capacity; \
    }

/* It owns all that it points to. Start from `{ 0 }`. */
typedef struct SavedHeap {
    double sample_bytes;  /* 0 if every allocation was counted */
    const char *language; /* of the first frame that is not native, or NULL */
    const char *comments[SAVED_MAX_COMMENTS];
    size_t comment_count;
    bool is_partial; /* by its own account, some of the heap is missing */
    SAVED_ARRAY(SavedStack) stacks;
    SAVED_ARRAY(SavedFrame) frames;
    SAVED_ARRAY(uint32_t) calls; /* indexes of frames, stack after stack */
    char *text;
} SavedHeap;

void saved_heap_done(SavedHeap *heap);

/* Takes the bytes of a profile, unpacked. Returns 0, -EBADMSG, -EFBIG or -ENOMEM. */
int saved_heap_parse(SavedHeap *heap, const void *data, size_t length, Error *error);

/* The innermost frame has index 0. */
static inline const SavedFrame *saved_frame(const SavedHeap *heap, const SavedStack *stack, size_t index)
{
    return &heap->frames.items[heap->calls.items[stack->first_call + index]];
}
