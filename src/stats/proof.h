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

    double base_bytes; /* where the present pile began, and how high it has been */
    double top_bytes;
    double garbage_share; /* of the last pile */
    bool refuted;         /* a pile that was taken to be live was mostly garbage; the caller clears this */
} Proof;

typedef struct ProofInput {
    double bytes; /* in use after the latest collection */
    double limit_bytes;
    double full_collections; /* both only rise */
    double concurrent_collections;
} ProofInput;

void proof_sample(Proof *proof, const ProofInput *input);

/* NAN until the old generation has been seen to be collected. */
double proof_bytes(const Proof *proof);

/* How much of `bytes` the next full collection will free, if it goes as the last did. */
double proof_likely_garbage(const Proof *proof, double bytes);
