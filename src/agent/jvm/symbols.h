/* The table's methods and types. Each name is entered once, however many classes have had it. */
#pragma once

#include <pthread.h>

#include "agent/common/recorder.h"
#include "agent/jvm/names.h"

/* Start from zeros, which are also an unlocked mutex. The daemon can write to the table, so the counts that
 * matter are here. */
typedef struct Symbols {
    pthread_mutex_t lock;
    uint32_t methods;
    uint32_t name_bytes;                     /* from JVM_FIRST_NAME on */
    uint32_t slots[2 * TABLE_MAX_FUNCTIONS]; /* by hash: an index plus one */
} Symbols;

/* For a table whose names are not all mapped. Call before any is entered. */
void symbols_limit_names(uint32_t bytes);

/* Finds or adds, from any thread. Returns the index in `methods`, or RECORDER_FULL. */
uint32_t symbols_enter(Symbols *symbols, JvmTable *table, const Name *name, const Name *file);
