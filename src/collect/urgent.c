#include "collect/urgent.h"

#include <math.h>

static void add(UrgentList *list, Model *model, uint64_t serial, double interval_seconds)
{
    size_t place = list->count;

    if (place < MAX_URGENT) {
        list->count++;
    } else {
        model->health.bound_hits[BOUND_URGENT]++;
        place = 0;
        for (size_t i = 1; i < MAX_URGENT; i++)
            if (list->interval_seconds[i] > list->interval_seconds[place])
                place = i;
        if (list->interval_seconds[place] <= interval_seconds)
            return;
    }
    list->serials[place] = serial;
    list->interval_seconds[place] = interval_seconds;
}

double urgent_consider(UrgentList *list, Model *model, const Subject *subject)
{
    const Settings *settings = model->settings;
    double seconds =
        estimator_safe_interval(&subject->estimator, &settings->averages, subject->headroom_bytes);

    if (seconds >= settings->interval_seconds)
        return INFINITY;
    add(list, model, subject->serial, seconds);
    return seconds;
}

double urgent_interval(const UrgentList *list)
{
    double seconds = INFINITY;

    for (size_t i = 0; i < list->count; i++)
        seconds = fmin(seconds, list->interval_seconds[i]);
    return seconds;
}
