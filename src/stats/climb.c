#include "stats/climb.h"

#include <math.h>
#include <string.h>

/* From a verdict within 12 s, to one on a leak of a few samples a day. */
static const double scale_seconds[CLIMB_SCALES] = { 4, 12, 40, 256, 2048, 16384 };

/* The rise must be this many standard errors, so that few of a thousand steady sites climb by chance. */
#define SIGNIFICANCE 3

/* And this many times what collections have taken from the site. */
#define FAMILIAR_FALLS 1.5

/* A step within a slow climb must not pass for its rate: no more than this many times the flattest stretch.
 */
#define MAX_RATE_OVER_FLATTEST 2

/* A climb may have begun within the oldest stretch if that has less than this share of the others' slope. */
#define ONSET_SHARE 0.75

unsigned climb_clock_advance(ClimbClock *clock, double time)
{
    unsigned due = 0;

    for (int scale = 0; scale < CLIMB_SCALES; scale++) {
        double *times = clock->times[scale];

        /* The margin keeps a poll that is a moment early from stretching the scale. */
        if (clock->counts[scale] > 0 && time - times[0] < 0.99 * scale_seconds[scale])
            continue;
        memmove(times + 1, times, (CLIMB_MARKS - 1) * sizeof *times);
        times[0] = time;
        clock->counts[scale] += clock->counts[scale] < CLIMB_MARKS;
        due |= 1U << scale;
    }
    return due;
}

void climb_mark(ClimbMarks *marks, unsigned scales, double live_bytes)
{
    for (int scale = 0; scale < CLIMB_SCALES; scale++)
        if (scales & 1U << scale) {
            memmove(marks->bytes[scale] + 1, marks->bytes[scale], (CLIMB_MARKS - 1) * sizeof(float));
            marks->bytes[scale][0] = (float)live_bytes;
        }
}

void climb_mark_flat(ClimbMarks *marks, double live_bytes)
{
    for (int mark = 0; mark < CLIMB_MARKS; mark++)
        climb_mark(marks, ~0U, live_bytes);
}

void climb_add_site(ClimbEvidence *evidence, const ClimbClock *clock, const ClimbMarks *marks, double time,
                    ClimbSite site)
{
    for (int scale = 0; scale < CLIMB_SCALES && clock->counts[scale] == CLIMB_MARKS; scale++) {
        /* The present stands in for the newest mark, so the last stretch is one to two periods long. */
        double later_time = time, later_bytes = (float)site.live_bytes;
        bool has_fallen = true;

        for (int mark = 1; mark < CLIMB_MARKS; mark++) {
            double rise = later_bytes - marks->bytes[scale][mark],
                   seconds = later_time - clock->times[scale][mark];

            /* It was filled and has fallen since. The filling would hide that others take over from it. */
            if (mark == CLIMB_MARKS - 1 && has_fallen && rise > 0)
                rise = seconds * (site.live_bytes - later_bytes) / (time - later_time);
            has_fallen &= rise < 0;
            evidence->slopes[scale][mark - 1] += (float)(rise / seconds);
            evidence->rises[scale] += (float)rise;
            later_time = clock->times[scale][mark];
            later_bytes = marks->bytes[scale][mark];
        }
    }
    /* Two readings of a steady site differ only as far as its samples have been replaced. */
    evidence->variance += (float)(2 * site.sample_bytes * fmin(site.live_bytes, site.dead_bytes));
    evidence->variance += (float)pow(FAMILIAR_FALLS * site.fall_bytes / SIGNIFICANCE, 2);
}

void climb_add_share(ClimbEvidence *evidence, const ClimbEvidence *other, unsigned scales, double share)
{
    for (int scale = 0; scale < CLIMB_SCALES; scale++) {
        if (!(scales & 1U << scale))
            continue;
        for (int stretch = 0; stretch < CLIMB_STRETCHES; stretch++)
            evidence->slopes[scale][stretch] += (float)(share * other->slopes[scale][stretch]);
        evidence->rises[scale] += (float)(share * other->rises[scale]);
    }
}

unsigned climb_scales_since(const ClimbClock *clock, double time)
{
    unsigned scales = 0;

    for (int scale = 0; scale < CLIMB_SCALES; scale++)
        scales |= (unsigned)(clock->times[scale][CLIMB_MARKS - 1] < time) << scale;
    return scales;
}

ClimbPlace climb_find_mark(const ClimbClock *clock, double time)
{
    ClimbPlace best = { 0, 0 };

    for (int scale = 0; scale < CLIMB_SCALES; scale++)
        for (int mark = 0; mark < clock->counts[scale]; mark++) {
            double candidate = clock->times[scale][mark], held = clock->times[best.scale][best.mark];

            if (held > time ? candidate < held : candidate > held && candidate <= time)
                best = (ClimbPlace){ scale, mark };
        }
    return best;
}

bool climb_never_rose(const ClimbEvidence *evidence, int scale)
{
    for (int stretch = 0; stretch < CLIMB_STRETCHES; stretch++)
        if (evidence->slopes[scale][stretch] > 0)
            return false;
    return true;
}

double climb_largest_rise(const ClimbEvidence *evidence)
{
    double largest = 0;

    for (int scale = 0; scale < CLIMB_SCALES; scale++)
        largest = fmax(largest, evidence->rises[scale]);
    return largest;
}

double climb_highest_mark(const ClimbMarks *marks)
{
    double highest = 0;

    for (int i = 0; i < CLIMB_SCALES * CLIMB_MARKS; i++)
        highest = fmax(highest, marks->bytes[i / CLIMB_MARKS][i % CLIMB_MARKS]);
    return highest;
}

bool climb_clock_is_sound(const ClimbClock *clock, double time)
{
    for (int scale = 0; scale < CLIMB_SCALES; scale++) {
        const double *times = clock->times[scale];

        if (clock->counts[scale] > CLIMB_MARKS || !(times[0] <= time))
            return false;
        for (int mark = 1; mark < clock->counts[scale]; mark++)
            if (!(times[mark] >= 0 && times[mark] <= times[mark - 1] - 1))
                return false;
    }
    return true;
}

bool climb_marks_are_sound(const ClimbMarks *marks)
{
    for (int i = 0; i < CLIMB_SCALES * CLIMB_MARKS; i++)
        if (!(fabsf(marks->bytes[i / CLIMB_MARKS][i % CLIMB_MARKS]) <= 0x1p64F))
            return false;
    return true;
}

/* Without the oldest stretch, if the climb began in it; otherwise 0. A step across the mark between the other
 * two looks the same, but has ended before the newest stretches of the next finer scale. */
static double rate_since_onset(const ClimbEvidence *evidence, int scale)
{
    const float *slopes = evidence->slopes[scale], *finer = evidence->slopes[scale > 0 ? scale - 1 : 0];
    double flattest = fminf(slopes[0], slopes[1]);

    if (slopes[2] >= ONSET_SHARE * flattest)
        return 0;
    return fmin((slopes[0] + slopes[1]) / 2,
                MAX_RATE_OVER_FLATTEST * fmin(flattest, (finer[0] + finer[1]) / 2));
}

double climb_rate(const ClimbEvidence *evidence)
{
    for (int scale = CLIMB_SCALES - 1; scale >= 0; scale--) {
        double flattest = INFINITY, mean = 0;

        for (int stretch = 0; stretch < CLIMB_STRETCHES; stretch++) {
            flattest = fmin(flattest, evidence->slopes[scale][stretch]);
            mean += evidence->slopes[scale][stretch] / CLIMB_STRETCHES;
        }
        if (flattest > 0 && evidence->rises[scale] > SIGNIFICANCE * sqrtf(evidence->variance))
            return fmax(fmin(mean, MAX_RATE_OVER_FLATTEST * flattest), rate_since_onset(evidence, scale));
    }
    return 0;
}
