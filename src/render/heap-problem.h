/* Says what a heap view cannot see of a process or group that has an agent, and what would work. */
#pragma once

#include "model/profile.h"
#include "model/viewer.h"
#include "render/no-stacks.h"

/* How much of a process lies outside the stacks of some kinds of agent, going by the model alone. */
typedef struct Shortfall {
    double seen_bytes;
    bool is_mostly_mapped;  /* as an interpreter's own heap is, whose stacks then say little */
    double unseen_bytes;    /* 0 unless that is most of its private memory */
    double rise_per_second; /* of all its memory */
    bool rises_unseen;      /* most of that is beyond doubt outside the stacks */
} Shortfall;

Shortfall heap_shortfall(const Model *model, const Process *process, unsigned kinds);

/* Whether the first needs an explanation more than the second. */
bool shortfall_is_worse(const Shortfall *a, const Shortfall *b);

/* Whether it is large enough to speak of. */
bool shortfall_matters(const Shortfall *shortfall);

typedef struct HeapCase {
    const Model *model;
    const Viewer *viewer;
    const Subject *subject; /* the process or group that was asked about */
    const Profile *profile;
    HeapView view;
    bool is_empty;
    Diagnosis diagnosis;       /* of that process, or of the member with the worst shortfall */
    const TableHeader *header; /* of its agent, or NULL if it has none that was asked for */
} HeapCase;

/* Appends nothing if the view is the whole truth. */
void heap_problem_write(Buffer *text, const HeapCase *asked);
