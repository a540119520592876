#include "stats/retention.h"

#include <math.h>

#include "base/macros.h"

/* Old garbage may pile up to this many times what has been seen of it. */
static const double FAMILIAR_PILES = 1.5;

void retention_sample(Retention *retention, const RetentionInput *input)
{
    double bytes = input->collected_bytes;

    proof_sample(&retention->proof, bytes, input->full_collections, input->concurrent_collections);
    if (isnan(bytes))
        return;
    retention->peak_bytes = fmax(retention->peak_bytes, bytes);
    retention->freed_bytes = fmax(retention->freed_bytes, retention->peak_bytes - bytes);
    retention->latest = (FillInput){ input->time, bytes, proof_bytes(&retention->proof), input->limit_bytes };
    fill_sample(&retention->fill, &retention->latest);
}

static Alert alert_at(const Forecast *forecast, double bytes)
{
    return bytes > 0 ? forecast_alert_at(forecast, bytes) : ALERT_NONE;
}

/* What has outlived only young collections may be dead, so it is a warning at most. */
void retention_revise(const Retention *retention, const Forecast *forecast, Alert present, Outlook *outlook)
{
    Alert proven = alert_at(forecast, proof_bytes(&retention->proof));
    Alert likely = alert_at(forecast, retention->latest.bytes - FAMILIAR_PILES * retention->freed_bytes);

    likely = MIN(likely, ALERT_WARNING);
    proven = MAX(proven, likely);
    outlook->alert = MIN(MAX(present, proven), outlook->alert);
}
