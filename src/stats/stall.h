/* Whether tasks have been waiting for memory for long enough to call someone. Start from `{ 0 }`. */
#pragma once

#include "stats/forecast.h"

typedef struct Stall {
    double time; /* of the latest reading; 0 before the first */
    double some_seconds;
    double full_seconds;
    float share; /* of the recent time that was lost, from 0 to 1 */
    float lasted_seconds;
    Alert alert;
} Stall;

/* Takes the kernel's totals of the time in which some task, and every task, waited. They may be NAN. */
void stall_sample(Stall *stall, double time, double some_seconds, double full_seconds);

/* Forgets how long it has lasted, since something else is to blame. */
void stall_excuse(Stall *stall);

/* Whether it is worth reading often. */
bool stall_is_brewing(const Stall *stall);
