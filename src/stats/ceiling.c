#include "stats/ceiling.h"

#include <math.h>

#include "base/macros.h"

/* The excess is averaged over about ten quarters, and padded by this many deviations. */
static const unsigned EXCESS_WEIGHT_PERCENT = 10;
static const double EXCESS_PADDING = 4;
/* Each quarter the mark sinks this share of the way to the recent peak: halfway in 173 horizons. */
static const double MARK_DECAY = 0.001;
/* The margin for a peak that is a little higher than any before. */
static const double MARGIN = 0.03;
/* The margin for knowing little. It is divided by the number of quarters seen. */
static const double YOUTH_MARGIN = 1.5;

static void end_quarter(Ceiling *ceiling)
{
    double peak = 0, mark = ceiling->marks[0];

    for (int i = 0; i < CEILING_QUARTERS; i++)
        peak = MAX(peak, ceiling->peaks[i]);
    if (ceiling->quarters == 0)
        for (int i = 0; i < CEILING_QUARTERS; i++)
            ceiling->marks[i] = peak;
    padded_average_sample(&ceiling->excess, MAX(0, peak - ceiling->marks[CEILING_QUARTERS - 1]),
                          EXCESS_WEIGHT_PERCENT);

    for (int i = CEILING_QUARTERS - 1; i > 0; i--) {
        ceiling->peaks[i] = ceiling->peaks[i - 1];
        ceiling->marks[i] = ceiling->marks[i - 1];
    }
    ceiling->peaks[0] = 0;
    ceiling->marks[0] = MAX(peak, mark - MARK_DECAY * (mark - peak));
    ceiling->quarters += ceiling->quarters < UINT32_MAX;
}

void ceiling_sample(Ceiling *ceiling, double elapsed_seconds, double bytes, double horizon_seconds)
{
    double quarter_seconds = horizon_seconds / CEILING_QUARTERS;

    ceiling->open_seconds += elapsed_seconds;
    /* A gap of any length ends one quarter: time that nobody watched is no reason to trust the mark more. */
    if (quarter_seconds > 0 && ceiling->open_seconds >= quarter_seconds) {
        ceiling->open_seconds -= quarter_seconds;
        if (ceiling->open_seconds >= quarter_seconds)
            ceiling->open_seconds = 0;
        end_quarter(ceiling);
    }
    ceiling->peaks[0] = MAX(ceiling->peaks[0], bytes);
}

double ceiling_read(const Ceiling *ceiling)
{
    double mark = MAX(ceiling->marks[0], ceiling->peaks[0]);

    return (mark + padded_average_value(&ceiling->excess, EXCESS_PADDING)) *
           (1 + MARGIN + YOUTH_MARGIN / (ceiling->quarters + 1.0));
}

void ceiling_transfer(Codec *codec, Ceiling *ceiling)
{
    double *amounts[] = { &ceiling->open_seconds, &ceiling->excess.average, &ceiling->excess.deviation };

    for (size_t i = 0; i < ARRAY_SIZE(amounts); i++) {
        codec_double(codec, amounts[i]);
        codec_require(codec, isfinite(*amounts[i]) && *amounts[i] >= 0);
    }
    codec_u32(codec, &ceiling->excess.samples);
    codec_u32(codec, &ceiling->quarters);
    for (int i = 0; i < CEILING_QUARTERS; i++) {
        codec_float(codec, &ceiling->peaks[i]);
        codec_float(codec, &ceiling->marks[i]);
        codec_require(codec, isfinite(ceiling->peaks[i]) && ceiling->peaks[i] >= 0 &&
                                 isfinite(ceiling->marks[i]) && ceiling->marks[i] >= 0);
    }
}
