/* The few subjects that could use up their headroom within a few polls, and so are read between polls. */
#pragma once

#include "model/subject.h"

enum {
    MAX_URGENT = 32
};

typedef struct UrgentList {
    uint64_t serials[MAX_URGENT];
    double interval_seconds[MAX_URGENT];
    size_t count;
} UrgentList;

/* Call after sampling a subject. Returns the interval that it needs, or INFINITY if the usual one will do. A
 * full list keeps the most urgent. */
double urgent_consider(UrgentList *list, Model *model, const Subject *subject);

/* INFINITY for an empty list. */
double urgent_interval(const UrgentList *list);
