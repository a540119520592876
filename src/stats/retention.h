/* How far collections bear out the growth of memory that objects hold outside a collected heap. That memory
 * brings on no collection until it is used up, so a leak may run its course with the old generation never
 * collected. No I/O. Start from `{ 0 }`. */
#pragma once

#include "stats/fill.h"
#include "stats/proof.h"

typedef struct Retention {
    Proof proof;
    Fill fill;
    FillInput latest;
    double peak_bytes;  /* the most that has outlived a collection */
    double freed_bytes; /* the most of that which later ones gave back */
} Retention;

typedef struct RetentionInput {
    double time;
    double collected_bytes; /* in use after the latest collection; NAN before the first */
    double limit_bytes;
    double full_collections;
    double concurrent_collections;
} RetentionInput;

void retention_sample(Retention *retention, const RetentionInput *input);

/* Revises the outlook of a forecast that follows the use, garbage included. `present` is the alert so far. */
void retention_revise(const Retention *retention, const Forecast *forecast, Alert present, Outlook *outlook);
