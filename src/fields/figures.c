#include "fields/figures.h"

#include <math.h>

void figures_from_estimate(Figures *figures, const Estimate *estimate, double headroom_bytes)
{
    const Outlook *outlook = &estimate->outlook;
    double *values = figures->values;

    for (int id = 0; id < FIELD_COUNT; id++)
        values[id] = NAN;
    values[FIELD_AVERAGE] = estimate->average_bytes;
    values[FIELD_DEVIATION] = estimate->deviation_bytes;
    values[FIELD_PADDED] = estimate->padded_bytes;
    values[FIELD_PEAK] = estimate->peak_bytes;
    values[FIELD_RECENT_PEAK] = estimate->recent_peak_bytes;
    values[FIELD_OBSERVED] = estimate->observed_seconds;
    values[FIELD_DEMAND] = estimate->demand_bytes_per_second;
    values[FIELD_DESIRED] = estimate->desired_bytes;
    values[FIELD_CEILING] = outlook->ceiling_bytes;
    values[FIELD_HEADROOM] = headroom_bytes;
    values[FIELD_SURPLUS] = headroom_bytes - estimate->desired_bytes;
    values[FIELD_GROWTH] = outlook->growth_bytes_per_second;
    values[FIELD_TIME_TO_LIMIT] = outlook->time_to_limit_seconds;
    values[FIELD_TREND] = outlook->trend;
    values[FIELD_ALERT] = outlook->alert;
}
