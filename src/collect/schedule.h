/* When to look at something again. No I/O. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "config/settings.h"

/* How many polls may pass between two reads of something that does not change. */
unsigned schedule_max_stride(const Settings *settings);

/* Back-off is gradual; the return to every poll is at once. */
unsigned schedule_next_stride(unsigned stride, unsigned max_stride, bool changed);

/* `phase` spreads idle subjects evenly over the polls. */
static inline bool schedule_is_due(uint64_t poll, unsigned phase, unsigned stride)
{
    return stride <= 1 || (poll + phase) % stride == 0;
}

/* Seconds until the figures that statm does not reveal (name, owner, faults) are read again, for one of
 * `population` subjects. */
double schedule_refresh_delay(const Settings *settings, size_t population, double age_seconds,
                              unsigned phase);

/* Whether a cgroup or the host has risen so much that its idle processes should be read at once. */
bool schedule_is_surge(double rise_bytes, double headroom_bytes, size_t processes);
