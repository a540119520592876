/* A Go program's own tables of functions and lines, which it needs to run and so keeps when it is stripped.
 */
#pragma once

#include "procfs/go/image.h"

typedef struct GoLine {
    char function[256]; /* empty if unknown, as is the file */
    char file[512];
    uint32_t line;
} GoLine;

/* Of the innermost function at that address. Go records a stack with an address for each inlined call. */
void go_find_line(GoImage *image, uint64_t address, GoLine *ret);

/* Whether the function at that address has no arguments, and there nothing on the stack. */
bool go_is_frameless(GoImage *image, uint64_t address);

/* Finds functions of the package runtime by their full names. One that is not there gets an empty span. */
void go_find_runtime_functions(GoImage *image, const char *const *names, size_t count, GoSpan *ret);

enum {
    GO_MAX_MATCHED_BYTES = 32
};

/* Finds one that is written in assembly, and starts with this code in memory: a wrapper may have the same
 * name. Returns its address, or 0. */
uint64_t go_find_runtime_code(GoImage *image, const char *wanted, const uint8_t *code, size_t size);
