#include "model/surge.h"

#include <math.h>

#define MIN_SECONDS 4
#define WINDOW_SECONDS 20
#define MIN_BYTES_PER_SECOND (MIB / 2)
#define MIN_RISE_BYTES (8 * MIB)

/* The last third of the window, and the rest, each have at least this share of the rise, or it is a step and
 * no slope. */
#define MIN_SHARE 0.15

/* The latest point that is at least this old, or else the first. */
static uint32_t point_before(const History *history, double seconds)
{
    uint32_t index = history->count - 1;

    while (index > 0 && history_time(history, history->count - 1) - history_time(history, index) < seconds)
        index--;
    return index;
}

/* A rise that began a moment ago fills only a short window, and an uneven one only a long window. */
static bool find_surge(const Process *process, double window_seconds, Surge *ret)
{
    const History *history = process->subject.history;
    const HistoryPoint *points = history->points;
    uint32_t first = point_before(history, window_seconds), last = history->count - 1;
    double seconds = history_time(history, last) - history_time(history, first);
    double start_bytes = points[first].consumption_bytes, rise = points[last].consumption_bytes - start_bytes;

    if (seconds < MIN_SECONDS || rise < fmax(MIN_RISE_BYTES, MIN_BYTES_PER_SECOND * seconds))
        return false;

    /* What only climbs back to a recent high is no news. */
    for (uint32_t i = 0; i < first; i++)
        if (points[i].consumption_bytes > points[last].consumption_bytes &&
            history_time(history, last) - history_time(history, i) < HOUR_SECONDS)
            return false;

    double early_share = (points[point_before(history, seconds / 3)].consumption_bytes - start_bytes) / rise;
    *ret = (Surge){ process, rise / seconds };
    return early_share >= MIN_SHARE && early_share <= 1 - MIN_SHARE;
}

size_t surges_find(const Model *model, Surge ret[static MAX_SURGES])
{
    const Process *process;
    size_t count = 0;
    Surge surge;

    SUBJECT_FOREACH (process, model, SUBJECT_PROCESS) {
        const History *history = process->subject.history;

        if (process->subject.growing || process->subject.silent || history->count < 3 ||
            model->time - history_time(history, history->count - 1) > WINDOW_SECONDS ||
            !(find_surge(process, MIN_SECONDS, &surge) || find_surge(process, WINDOW_SECONDS, &surge)))
            continue;

        size_t place = count;
        count = MIN(count + 1, MAX_SURGES);
        for (; place > 0 && ret[place - 1].bytes_per_second < surge.bytes_per_second; place--)
            if (place < MAX_SURGES)
                ret[place] = ret[place - 1];
        if (place < MAX_SURGES)
            ret[place] = surge;
    }
    return count;
}
