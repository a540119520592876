/* Which agents are loaded in the daemon's processes, by the names in /proc/PID/maps. That file waits for the
 * lock of the address space, so it is read on threads that nothing waits for. */
#pragma once

#include <cJSON.h>
#include <stdbool.h>
#include <stddef.h>

#include "runtime/info.h"

typedef enum ScanState {
    SCAN_SKIPPED, /* for lack of time or room */
    SCAN_WAITING, /* stuck, if it is so at the end */
    SCAN_GONE,    /* or it is not the process that has that PID here */
    SCAN_DENIED,
    SCAN_READ,
    SCAN_STATES,
} ScanState;

typedef struct ProcessScan {
    const cJSON *process;
    ScanState state;
    bool loaded[AGENT_KINDS];
    bool table;
    bool forked;    /* and has not called exec since */
    bool under_run; /* of memmon run, whose daemon is a private one */
} ProcessScan;

/* Fills in all but `process`, within a few seconds. */
void scan_processes(ProcessScan *scans, size_t count);
