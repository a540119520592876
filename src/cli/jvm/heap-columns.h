/* A JVM's heap as part of its process's row, so that one line or table can show both. */
#pragma once

#include "cli/output/columns.h"

/* Returns NULL if the process has no such pool. */
cJSON *jvm_find_heap(const cJSON *process);

/* Gives the process a member "jvm_heap" that refers to that pool. Returns 1, 0 if there is no such pool, or
 * -ENOMEM. */
int jvm_expose_heap(cJSON *process);

/* The columns of that member. */
void jvm_add_heap_columns(Columns *columns);
void jvm_add_brief_heap_columns(Columns *columns);
