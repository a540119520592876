/* A table that the daemon keeps itself, for a runtime that has its own profiler and can share no memory. It
 * is fed whole listings of that profile, and read like any agent's. Only for the loop. */
#pragma once

#include "model/process.h"
#include "model/profile.h"

/* For a node or a site that there was no room for. Each function here passes it on. */
#define FEED_FULL UINT32_MAX

/* Gives the state a feed, unless it has one. Returns NULL if memory or descriptors are short. */
Feed *feed_get(RuntimeState *state);

/* The table stays readable, and whoever has taken it finds it abandoned. */
void feed_drop(RuntimeState *state);

/* Returns the table's descriptor once, after the first listing; else -1. */
int feed_take_table(Feed *feed);

/* Whether new stacks should be kept to those that matter. */
bool feed_is_crowded(const Feed *feed);

/* `module` is TABLE_MODULE_FUNCTION or TABLE_MODULE_TYPE. Node 0 is the root. */
uint32_t feed_frame(Feed *feed, uint32_t parent, uint32_t module, const SourceLine *line);
uint32_t feed_site(Feed *feed, uint32_t node, unsigned marks);

/* A listing has all that is live, either of the heap or outside it. */
typedef struct Listing {
    bool is_mapped;
    bool is_cumulative; /* what was allocated counts from the start, and not from the listing before */
    bool is_new_round;  /* a collection lies between it and the one before */
    double samples;     /* that have been taken; this too is cumulative or not */
    double sample_bytes;
    double attach_unix_time; /* or 0 */
} Listing;

/* Forgets a listing that was not ended. */
void feed_begin(Feed *feed);
void feed_add(Feed *feed, uint32_t site, Amount allocated, Amount live);
void feed_end(Feed *feed, const Listing *listing);
