/* How far sampling alone can move an estimate of bytes. No I/O.
 *
 * With a period of P bytes, an object of S bytes is sampled with the chance 1 - e^(-S/P), and then stands
 * for S divided by that chance. */
#pragma once

/* What one profile says of some stacks. Start from `{ .sample_bytes = P }`, where 0 is exact. */
typedef struct Tally {
    double sample_bytes;
    double bytes;
    double objects;
    double variance;
} Tally;

/* Adds one stack's estimates. With 0 objects, their size is unknown. */
void tally_add(Tally *tally, double bytes, double objects);

/* The true change, after minus before, is in here. */
typedef struct ChangeRange {
    double low_bytes;
    double high_bytes;
} ChangeRange;

/* `risk` is the chance that it is not, half on each side. */
ChangeRange change_range(const Tally *before, const Tally *after, double risk);

/* 1 for a rise that sampling does not explain, -1 for such a fall, or else 0. */
int change_direction(const Tally *before, const Tally *after, double risk);

/* The least growth in small objects that would show as a rise 19 times in 20. */
double detectable_bytes(const Tally *before, const Tally *after, double risk);
