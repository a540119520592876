/* A recorded series of consumption figures: CSV, which is streamed, or a reply of Prometheus. */
#pragma once

#include "cli/replay/point.h"

/* Visits each point in turn. Returns 0, or a negative errno with `error` set: -EBADMSG for bad input, which
 * includes input without a value. */
int series_read(int fd, const SeriesRequest *request, Error *error);
