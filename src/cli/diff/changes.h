/* What differs between two profiles by more than sampling would: in total, at a site, or in a stack. */
#pragma once

#include "cli/diff/match.h"
#include "cli/diff/noise.h"

/* The chances that sampling alone shows as a change: of the total, of any site, and of any stack. Together
 * they are 1 in 200. */
#define TOTAL_RISK 0.002
#define SITES_RISK 0.0015
#define STACKS_RISK 0.0015

typedef struct Change {
    Tally tallies[SIDES];
    double risk;   /* its share of one of the above */
    size_t stacks; /* more than 1 for the sum of several at one site */

    /* The stack to show. It is from the profile that has more. */
    const SavedHeap *heap;
    const SavedStack *example;
} Change;

/* It points into the heaps. Start from `{ 0 }`. */
typedef struct Changes {
    Tally totals[SIDES];
    size_t stacks_compared;
    double nameless_bytes[SIDES]; /* in stacks that could be compared only as a whole */
    SAVED_ARRAY(Change) found;    /* the greatest rise first, and falls after rises; no bytes are in two */
} Changes;

/* Returns 0 or -ENOMEM. */
int changes_find(Changes *changes, const SavedHeap heaps[SIDES]);
void changes_done(Changes *changes);

/* The least that a new stack must hold to be found 19 times in 20. */
double changes_detectable_stack_bytes(const Changes *changes);

static inline double change_bytes(const Tally tallies[SIDES])
{
    return tallies[AFTER].bytes - tallies[BEFORE].bytes;
}
