#include "cli/diff/gate.h"

#include <math.h>
#include <stdio.h>

#include "base/units.h"

/* Below this nearly every object is sampled anyway. */
#define MIN_PERIOD_BYTES 32

/* Under memmon run, the native agent has slots for 4 million, and drops some well before they are full. */
#define MAX_LIVE_SAMPLES 2000000

/* No period could settle a growth that is just at the allowance, so the advice stops at this share of it. */
#define MIN_DISTANCE_SHARE 0.2

const char *const gate_verdict_names[] = { "passed", "exceeded", "unresolved", "partial" };

int allowance_parse(const char *text, Allowance *ret)
{
    Allowance allowance = { 0 };
    size_t length = strcspn(text, "%");
    char number[32];

    if (!streq(text + length, "%") || length >= sizeof number) {
        if (parse_size(text, &allowance.bytes) < 0)
            return -EINVAL;
    } else {
        snprintf(number, sizeof number, "%.*s", (int)length, text);
        if (parse_decimal(number, &allowance.share) < 0)
            return -EINVAL;
    }
    *ret = (Allowance){ allowance.bytes, allowance.share / 100 };
    return 0;
}

/* What is left of the growth after the allowance. A share of an estimate has that estimate's noise. */
static ChangeRange excess_range(Allowance allowance, Tally before, Tally after)
{
    double scale = 1 + allowance.share;

    before.bytes = scale * before.bytes + allowance.bytes;
    before.sample_bytes *= scale;
    before.variance *= scale * scale;
    return change_range(&before, &after, TOTAL_RISK);
}

/* The variance in a tally allows for large objects, and falls at least as fast as the period. */
static Tally resampled(const Tally *tally, double period)
{
    double variance =
        period < tally->sample_bytes ? tally->variance / tally->sample_bytes * period : tally->bytes * period;

    return period > 1 ? (Tally){ period, tally->bytes, tally->objects, variance }
                      : (Tally){ .bytes = tally->bytes };
}

/* The least distance from the allowance at which a growth is settled. The whole range must fit, since the
 * next estimate may be anywhere in it. */
static double resolution_bytes(Allowance allowance, const Tally totals[SIDES], double period)
{
    ChangeRange range =
        excess_range(allowance, resampled(&totals[BEFORE], period), resampled(&totals[AFTER], period));

    return range.high_bytes - range.low_bytes;
}

static bool agent_has_room(const Tally *tally, double period)
{
    return fmin(tally->bytes / period, tally->objects > 0 ? tally->objects : INFINITY) <= MAX_LIVE_SAMPLES;
}

static void advise(Gate *gate, Allowance allowance, const Tally totals[SIDES])
{
    bool has_changed = change_direction(&totals[BEFORE], &totals[AFTER], TOTAL_RISK) != 0;
    double growth = has_changed ? change_bytes(totals) : 0;
    double distance = fmax(fabs(gate->allowed_bytes - growth), MIN_DISTANCE_SHARE * gate->allowed_bytes);
    double period = exp2(floor(log2(fmax(totals[BEFORE].sample_bytes, totals[AFTER].sample_bytes))));

    do {
        double finer = period > MIN_PERIOD_BYTES ? period / 2 : 1;

        if (!agent_has_room(&totals[BEFORE], finer) || !agent_has_room(&totals[AFTER], finer)) {
            gate->finest_bytes = resolution_bytes(allowance, totals, period);
            break;
        }
        period = finer;
    } while (period > 1 && resolution_bytes(allowance, totals, period) > distance);
    gate->needed_sample_bytes = period;
}

Gate gate_judge(Allowance allowance, const Tally totals[SIDES], bool is_partial)
{
    ChangeRange excess = excess_range(allowance, totals[BEFORE], totals[AFTER]);
    Gate gate = { excess.low_bytes > 0    ? GATE_EXCEEDED
                  : is_partial            ? GATE_PARTIAL
                  : excess.high_bytes > 0 ? GATE_UNRESOLVED
                                          : GATE_PASSED,
                  allowance.bytes + allowance.share * totals[BEFORE].bytes, NAN, NAN };

    if (gate.verdict == GATE_UNRESOLVED)
        advise(&gate, allowance, totals);
    return gate;
}

/* As it is typed. The period is a power of two. */
static void append_period(Buffer *output, double bytes)
{
    buffer_printf(output, "%.0f%s",
                  bytes / (bytes >= MIB   ? MIB
                           : bytes >= KIB ? KIB
                                          : 1),
                  bytes >= MIB   ? "M"
                  : bytes >= KIB ? "K"
                                 : "");
}

void gate_explain(Buffer *output, const Gate *gate, const Tally totals[SIDES])
{
    ShortText allowed = format_size(gate->allowed_bytes);

    switch (gate->verdict) {
    case GATE_PASSED:
        buffer_printf(output, "the heap is within the %s of growth that --max-growth allows", allowed.text);
        break;
    case GATE_EXCEEDED:
        buffer_printf(output, "the heap grew by %s, which is more than the %s that --max-growth allows",
                      format_size(change_bytes(totals)).text, allowed.text);
        break;
    case GATE_PARTIAL:
        buffer_append_text(output, "--max-growth cannot be checked, because the later profile lacks part of "
                                   "its heap; if the agent ran out of room, raise --sample-bytes");
        break;
    case GATE_UNRESOLVED:
        if (change_direction(&totals[BEFORE], &totals[AFTER], TOTAL_RISK) > 0)
            buffer_printf(output, "the heap grew by about %s, but ", format_size(change_bytes(totals)).text);
        buffer_printf(output,
                      "these profiles are too coarse to tell whether the growth is over %s; record "
                      "both again with memmon run --sample-bytes ",
                      allowed.text);
        append_period(output, gate->needed_sample_bytes);
        if (!isnan(gate->finest_bytes))
            buffer_printf(
                output,
                ", the finest that the agent has room for, and allow at least %s more than you expect",
                format_size(gate->finest_bytes).text);
        break;
    }
}
