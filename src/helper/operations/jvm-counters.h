/* The figures in a JVM's counter file. Errors are those of jvm_counters_read(). */
#pragma once

#include "helper/operation.h"
#include "procfs/jvm.h"

/* The arguments are a CounterFile, as the latest result gave it. */
typedef struct JvmCounters {
    CounterFile file;
    Hsperf counters;
} JvmCounters;

extern const HelperOperation jvm_counters_operation;
