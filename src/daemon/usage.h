/* The daemon's own use of resources, read with each poll so that a scrape never has to. */
#pragma once

#include "model/health.h"

typedef struct UsageReader {
    int statm_fd;
    int descriptors_fd;
    double count_time;
} UsageReader;

/* What cannot be opened is reported as unknown. */
void usage_open(UsageReader *reader, OwnUsage *usage, double max_descriptors);
void usage_close(UsageReader *reader);
void usage_read(UsageReader *reader, double time, OwnUsage *usage);
