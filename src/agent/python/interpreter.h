/* The CPython interpreter in this process, as found by its exported symbols. One binary serves all versions,
 * so nothing of Python's is included or linked. */
#pragma once

#include <stdbool.h>

#include "agent/common/attributes.h"
#include "wire/annex.h"

/* PyMemAllocatorEx */
typedef struct PythonAllocator {
    void *context;
    void *(*malloc)(void *context, size_t size);
    void *(*calloc)(void *context, size_t count, size_t size);
    void *(*realloc)(void *context, void *pointer, size_t size);
    void (*free)(void *context, void *pointer);
} PythonAllocator;

/* PyObjectArenaAllocator */
typedef struct PythonArenas {
    void *context;
    void *(*map)(void *context, size_t size);
    void (*unmap)(void *context, void *pointer, size_t size);
} PythonArenas;

/* Offsets in one version's private structures, on a 64-bit processor. */
typedef struct PythonLayout {
    uint8_t minor;
    uint8_t thread_frame; /* in a PyThreadState: the innermost frame, or in 3.11 and 3.12 a _PyCFrame */
    uint8_t frame_previous;
    uint8_t frame_code;
    uint8_t frame_instruction;
    uint8_t frame_owner;
    uint8_t code_name;
    uint8_t code_file;
    uint8_t code_first_traceable;
    uint8_t code_bytes;   /* where its instructions start */
    uint8_t ascii_bytes;  /* where a string's characters start */
    uint8_t string_bytes; /* likewise, if it is not ASCII */
} PythonLayout;

typedef struct CodeRange {
    uintptr_t start;
    uintptr_t size;
} CodeRange;

typedef struct Interpreter {
    AnnexPython verdict; /* only with PYTHON_FOLLOWED are all the rest there */
    int (*is_initialized)(void);

    const PythonLayout *layout;
    CodeRange module;
    CodeRange evaluator; /* the function that runs Python code */
    const void *code_type;
    const char *(*this_thread)(void);
    int (*find_line)(const char *code, int offset);
    void (*get_allocator)(int domain, PythonAllocator *ret);
    void (*set_allocator)(int domain, PythonAllocator *allocator);
    void (*get_arenas)(PythonArenas *ret);
    void (*set_arenas)(PythonArenas *arenas);
    const char *(*name_allocator)(void); /* may be NULL, and may return NULL */
} Interpreter;

extern HIDDEN Interpreter interpreter;

/* Fills it in, and returns true to the one call that does. It calls the loader, and so is not for an
 * allocation's path. */
bool interpreter_find(void);

static inline bool code_range_has(CodeRange range, uintptr_t address)
{
    return address - range.start < range.size;
}
