/* How much of a collected heap is known to be reachable. After a young collection, dead old objects still
 * count as used, and a pile of them cannot be told from a leak until the old generation has been collected.
 * No I/O. Start from `{ 0 }`. */
#pragma once

#include <stdbool.h>

/* A concurrent cycle shows as up to this many pauses, and frees its garbage at some time after the last. */
enum {
    PROOF_SPANS = 6
};

typedef struct Proof {
    double full_collections;
    double concurrent_collections;
    double lows[PROOF_SPANS]; /* the least use between one pause and the next; the open span is first */
    unsigned spans;
    bool started;
    bool after_full;
    bool proven;
    double bytes;
} Proof;

/* `bytes` is the use after the latest collection. The counts only rise. */
void proof_sample(Proof *proof, double bytes, double full_collections, double concurrent_collections);

/* NAN until the old generation has been seen to be collected. */
double proof_bytes(const Proof *proof);
