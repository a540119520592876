#include "stats/proof.h"

#include <math.h>
#include <string.h>

/* A full collection that frees less of the limit came early, as at start-up, and says little of the next. */
#define TELLING_SHARE 0.05
#define REFUTING_SHARE 0.5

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

static void weigh_pile(Proof *proof, double limit_bytes)
{
    double freed = proof->top_bytes - proof->bytes, pile = proof->top_bytes - proof->base_bytes;
    double share = freed > TELLING_SHARE * limit_bytes ? fmin(freed / pile, 1) : 0;

    proof->refuted |= proof->garbage_share == 0 && share > REFUTING_SHARE;
    proof->garbage_share = share;
    proof->base_bytes = proof->top_bytes = proof->bytes;
}

void proof_sample(Proof *proof, const ProofInput *input)
{
    bool full = proof->started && input->full_collections > proof->full_collections;
    bool concurrent = proof->started && input->concurrent_collections > proof->concurrent_collections;
    double bytes = input->bytes;

    proof->lows[0] = fmin(proof->lows[0], bytes);
    /* A reading can have the new count and the old size, so a full collection takes two. */
    if (proof->after_full) {
        prove(proof, proof->lows[0]);
        weigh_pile(proof, input->limit_bytes);
        proof->spans = 1;
    }
    if (full || concurrent)
        open_span(proof, bytes);
    if (concurrent)
        proof->garbage_share = 0;
    proof->bytes = fmin(proof->bytes, bytes);
    proof->base_bytes = proof->started ? fmin(proof->base_bytes, bytes) : bytes;
    proof->top_bytes = fmax(proof->top_bytes, bytes);
    proof->after_full = full;
    proof->full_collections = input->full_collections;
    proof->concurrent_collections = input->concurrent_collections;
    proof->started = true;
}

double proof_likely_garbage(const Proof *proof, double bytes)
{
    bool just_freed = proof->after_full && bytes < proof->top_bytes;

    return just_freed ? 0 : proof->garbage_share * fmax(bytes - proof->bytes, 0);
}

double proof_bytes(const Proof *proof)
{
    return proof->proven ? proof->bytes : NAN;
}
