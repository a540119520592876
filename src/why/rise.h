/* Whether a subject's memory is going up now. The forecast takes minutes to be sure that growth lasts, and
 * someone who asks why should not have to wait for that. */
#pragma once

#include "model/process.h"
#include "model/viewer.h"

typedef struct Rise {
    double bytes_per_second; /* 0 if it is not rising */
    double seconds;          /* over which that was measured */
} Rise;

/* A smaller change is no sign of anything. */
#define MIN_RISE_BYTES (256 * KIB)

Rise subject_rise(const Model *model, const Subject *subject);

static inline double subject_watched_seconds(const Subject *subject)
{
    return subject->estimator.last_time - subject->estimator.first_time;
}

/* How much it has gained since then, or since it was first seen. */
double subject_gain_bytes(const Subject *subject, double seconds);

/* Its child that rises fastest, or NULL. People know a server by its parent, and it leaks in its workers. */
const Process *process_find_rising_child(const Model *model, const Process *parent, const Viewer *viewer);

/* The host, the cgroup, or the subject itself, whichever has the limit that binds it. */
const Subject *subject_limit_owner(const Model *model, const Subject *subject);
bool subject_is_near_limit(const Model *model, const Subject *subject);
