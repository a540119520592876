/* Switches a Go program's own heap profile on or off, by writing one word of its memory. It is not stopped.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "procfs/go/heap.h"

/* Start from `{ 0 }`, and call go_switch_done() also if it was not found. */
typedef struct GoSwitch {
    GoImage *image; /* its memory may be written */
    GoVariables variables;
    GoHeap heap;
} GoSwitch;

int go_switch_find(int directory_fd, GoSwitch *found, Error *error);
int go_switch_set(const GoSwitch *found, uint64_t sample_bytes, Error *error);
void go_switch_done(GoSwitch *found);

/* `directory_fd` is the process's in /proc. Returns -EALREADY, with no message, if it is on. `ret_stays` says
 * whether it would be so by itself; otherwise the runtime switches it off as it starts. */
int go_switch_on(int directory_fd, uint64_t sample_bytes, bool *ret_stays, Error *error);
