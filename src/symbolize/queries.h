/* The addresses that were asked about, and the writing of their answers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/error.h"

typedef struct Query {
    uint64_t address;
    const char *symbol; /* from the symbol table, or NULL */
    bool answered;
} Query;

/* Sorted, without repeats. Start from `{ 0 }`. */
typedef struct Queries {
    Query *items;
    size_t count;
    size_t capacity;
} Queries;

int queries_read(Queries *queries, FILE *input, Error *error);

/* The index of the first query at or above the address, or `count`. */
size_t queries_find(const Queries *queries, uint64_t address);

/* Writes one frame to standard output, with the function's name demangled. */
void query_answer(Query *query, const char *function, const char *file, unsigned line);
