#include "cli/diff/noise.h"

#include <math.h>

/* In periods: the size of object whose estimate has the most variance. */
#define NOISIEST_SIZE 1.5936

/* A normal variable stays below this many deviations 19 times in 20. */
#define USUAL_DEVIATIONS 1.645

/* An object adds S² / (e^(S/P) - 1). A stack tells only its mean size, and one huge object may hide many
 * that are noisy, so this is the most that any mix with that mean could have. */
void tally_add(Tally *tally, double bytes, double objects)
{
    double period = tally->sample_bytes, count = objects + 1; /* Go rounds counts down */

    tally->bytes += bytes;
    tally->objects += objects;
    if (period == 0 || bytes == 0)
        return;

    double size = fmin(bytes / count, NOISIEST_SIZE * period);
    tally->variance += objects > 0 ? count * size * size / expm1(size / period) : bytes * period;
}

/* How many deviations a normal variable exceeds, either way, with this chance. By Newton's method on the
 * logarithm, from above. */
static double deviations_for(double risk)
{
    double deviations = sqrt(2 * log(1 / risk));

    for (int i = 0; i < 4; i++) {
        double tail = erfc(deviations / M_SQRT2);

        deviations += log(tail / risk) * tail * sqrt(M_PI_2) * exp(deviations * deviations / 2);
    }
    return deviations;
}

/* The variance is estimated from the samples, so it is too low just when a profile has missed something. It
 * misses M bytes altogether with the chance e^(-M/P). The margin allows for both: M² = z²V + M P ln(2/risk).
 */
static double margin_bytes(double variance, double missing_period, double risk)
{
    double deviations = deviations_for(risk), half_missed = missing_period * log(2 / risk) / 2;

    return half_missed + sqrt(half_missed * half_missed + deviations * deviations * variance);
}

ChangeRange change_range(const Tally *before, const Tally *after, double risk)
{
    double change = after->bytes - before->bytes, variance = before->variance + after->variance;

    return (ChangeRange){ change - margin_bytes(variance, before->sample_bytes, risk),
                          change + margin_bytes(variance, after->sample_bytes, risk) };
}

int change_direction(const Tally *before, const Tally *after, double risk)
{
    ChangeRange range = change_range(before, after, risk);

    return (range.low_bytes > 0) - (range.high_bytes < 0);
}

/* The growth brings noise of its own, and each round at least halves the error in that. A profile with few
 * samples may have had more in another run, so two are added to each. */
double detectable_bytes(const Tally *before, const Tally *after, double risk)
{
    double bytes = 0, present = before->variance + after->variance +
                                2 * (pow(before->sample_bytes, 2) + pow(after->sample_bytes, 2));

    for (int i = 0; i < 20; i++) {
        double variance = present + bytes * after->sample_bytes;

        bytes = margin_bytes(variance, before->sample_bytes, risk) + USUAL_DEVIATIONS * sqrt(variance);
    }
    return fmax(bytes, 1);
}
