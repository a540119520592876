/* A limit and a request for a service, from weeks of its consumption. No I/O. Start from `{ 0 }`. */
#pragma once

#include <stdbool.h>

enum {
    ADVICE_DAYS = 30,
    /* A week has every kind of day. */
    ADVICE_MIN_DAYS = 7,
    ADVICE_SIZES = 1024,
};

typedef struct Usage {
    double peak_bytes;
    double oldest_seconds; /* ago, like the next */
    double newest_seconds;
    double day_seconds[ADVICE_DAYS]; /* newest first */
    double day_byte_seconds[ADVICE_DAYS];
    float size_seconds[ADVICE_SIZES];
} Usage;

typedef struct Advice {
    unsigned days; /* of evidence */
    bool is_growing;
    double limit_bytes; /* both in whole MiB */
    double request_bytes;
} Advice;

/* It held this much from one time to another, both in seconds ago. */
void usage_add(Usage *usage, double from_seconds, double to_seconds, double bytes);

Advice advice_from(const Usage *usage);
