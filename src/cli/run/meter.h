/* The consumption of a run over time, and its peak. Between samples it goes by each process's high-water
 * mark, which the kernel keeps. Times count from the start. */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "cli/output/plot.h"
#include "cli/run/tree.h"

typedef struct Meter {
    pid_t stranger; /* a child of ours that is no part of the program */
    FILE *series;   /* or NULL */

    double peak_bytes; /* these two start as NAN */
    double final_bytes;
    double peak_resident_bytes; /* of the largest process */
    Plot plot;
    Error problem; /* why some processes may be missing; its message is empty if none is known */

    Members members;
    Members earlier;
    double seconds;         /* of the last sample */
    double uncounted_bytes; /* what the largest process will have of that by now, at most */
} Meter;

void meter_begin(Meter *meter);

/* Returns how long to rest until the next. */
double meter_sample(Meter *meter, double seconds);

/* `resident_bytes` is the highest peak that wait4() has told of. */
void meter_end(Meter *meter, double seconds, double resident_bytes);

void meter_done(Meter *meter);
