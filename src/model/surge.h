/* Processes that are rising fast at this moment. It takes the forecast minutes to call that growth, and this
 * is not a verdict: it raises no alert. */
#pragma once

#include "model/process.h"

typedef struct Surge {
    const Process *process;
    double bytes_per_second;
} Surge;

enum {
    MAX_SURGES = 10
};

/* The fastest first, without those that are known to grow. Returns how many there are. */
size_t surges_find(const Model *model, Surge ret[static MAX_SURGES]);
