#include "why/rise.h"

#include "model/cgroup.h"
#include "model/host.h"

#define RECENT_SECONDS 120
#define MIN_RISE_SHARE 0.002
/* Times the usual change from one point to the next. */
#define MIN_RISE_JITTERS 3
#define NEAR_SHARE 0.1

enum {
    /* It must rise in each of these steps. More are needed to contradict the forecast. */
    LEARNING_STEPS = 3,
    STEADY_STEPS = 6,
    POINTS_PER_LEVEL = 4,
    MIN_POLLS = 6,
};

/* Each level is the mean of several points, since an allocator takes and returns memory in lumps. */
static double rise_in_steps(const Subject *subject, double seconds, size_t steps)
{
    double figures[(STEADY_STEPS + 1) * POINTS_PER_LEVEL], levels[STEADY_STEPS + 1] = { 0 };
    size_t points = MIN(subject->history->count / (steps + 1), POINTS_PER_LEVEL),
           count = points * (steps + 1);

    if (history_resample(subject->history, seconds, figures, count) == 0)
        return 0;
    for (size_t i = 0; i < count; i++)
        levels[i / points] += figures[i] / (double)points;

    double total = levels[steps] - levels[0];
    for (size_t i = 0; i < steps; i++)
        if (levels[i + 1] - levels[i] < total / (double)steps / 4)
            return 0;

    double slope = total / (double)(count - points), squares = 0;
    for (size_t i = 1; i < count; i++)
        squares += pow(figures[i] - figures[i - 1] - slope, 2);
    double least = fmax(fmax(MIN_RISE_BYTES, MIN_RISE_SHARE * levels[steps]),
                        MIN_RISE_JITTERS * sqrt(squares / (double)count));
    return total >= least ? slope * (double)(count - 1) / seconds : 0;
}

Rise subject_rise(const Model *model, const Subject *subject)
{
    Outlook outlook = subject_outlook(subject);
    double observed = subject->estimator.last_time - subject->estimator.first_time;
    size_t steps = outlook.trend == TREND_LEARNING ? LEARNING_STEPS : STEADY_STEPS;

    /* The first quarter may be its start-up. */
    if (outlook.trend == TREND_GROWING && outlook.growth_bytes_per_second > 0)
        return (Rise){ outlook.growth_bytes_per_second, observed * 3 / 4 };

    Rise rise = { .seconds = fmin(observed * 3 / 4, RECENT_SECONDS) };
    while (rise.seconds >= (double)(MIN_POLLS * steps) / LEARNING_STEPS * model->settings->interval_seconds) {
        if ((rise.bytes_per_second = rise_in_steps(subject, rise.seconds, steps)) > 0)
            return rise;
        rise.seconds /= 2;
    }
    return (Rise){ 0 };
}

double subject_gain_bytes(const Subject *subject, double seconds)
{
    double figures[2];

    return history_resample(subject->history, seconds, figures, 2) == 2
               ? subject->estimator.last_bytes - figures[0]
               : 0;
}

const Subject *subject_limit_owner(const Model *model, const Subject *subject)
{
    Headroom room = subject_headroom(model, subject);

    return limit_is_of_host(room.kind) ? &model->host->subject
           : room.cgroup               ? &room.cgroup->subject
                                       : subject;
}

bool subject_is_near_limit(const Model *model, const Subject *subject)
{
    Headroom room = subject_headroom(model, subject);

    return room.headroom_bytes < NEAR_SHARE * room.limit_bytes;
}

const Process *process_find_rising_child(const Model *model, const Process *parent, const Viewer *viewer)
{
    const Process *process, *fastest = NULL;
    double most = 0;

    SUBJECT_FOREACH (process, model, SUBJECT_PROCESS) {
        double rate =
            process->forked && process->parent == parent->pid && viewer_sees(viewer, &process->subject)
                ? subject_rise(model, &process->subject).bytes_per_second
                : 0;

        fastest = rate > most ? process : fastest;
        most = fmax(most, rate);
    }
    return fastest;
}
