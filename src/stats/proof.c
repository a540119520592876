#include "stats/proof.h"

#include <math.h>
#include <string.h>

static void prove(Proof *proof, double bytes)
{
    proof->bytes = bytes;
    proof->proven = true;
}

static void open_span(Proof *proof, double bytes)
{
    if (proof->spans == PROOF_SPANS) {
        double least = bytes;

        for (unsigned i = 0; i < PROOF_SPANS; i++)
            least = fmin(least, proof->lows[i]);
        prove(proof, least);
    }
    memmove(proof->lows + 1, proof->lows, (PROOF_SPANS - 1) * sizeof *proof->lows);
    proof->lows[0] = bytes;
    proof->spans += proof->spans < PROOF_SPANS;
}

void proof_sample(Proof *proof, double bytes, double full_collections, double concurrent_collections)
{
    bool full = proof->started && full_collections > proof->full_collections;
    bool concurrent = proof->started && concurrent_collections > proof->concurrent_collections;

    proof->lows[0] = fmin(proof->lows[0], bytes);
    /* A reading can have the new count and the old size, so a full collection takes two. */
    if (proof->after_full) {
        prove(proof, proof->lows[0]);
        proof->spans = 1;
    }
    if (full || concurrent)
        open_span(proof, bytes);
    proof->bytes = fmin(proof->bytes, bytes);
    proof->after_full = full;
    proof->full_collections = full_collections;
    proof->concurrent_collections = concurrent_collections;
    proof->started = true;
}

double proof_bytes(const Proof *proof)
{
    return proof->proven ? proof->bytes : NAN;
}
