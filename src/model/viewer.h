/* What someone who asks may see. A local user learns nothing from the daemon that /proc would deny them. */
#pragma once

#include "model/process.h"

typedef struct Viewer {
    uid_t uid;          /* may be UID_UNKNOWN */
    bool all_stacks;    /* else those of their own processes */
    bool all_processes; /* likewise; false only under hidepid */
    char remedy[200];   /* a sentence on how to be let in */
} Viewer;

#define VIEWER_OF_EVERYTHING ((Viewer){ UID_UNKNOWN, .all_stacks = true, .all_processes = true })

bool viewer_sees(const Viewer *viewer, const Subject *subject);

static inline bool viewer_sees_processes_of(const Viewer *viewer, uid_t owner)
{
    return viewer->all_processes || (viewer->uid == owner && owner != UID_UNKNOWN);
}

static inline bool viewer_sees_stacks_of(const Viewer *viewer, uid_t owner)
{
    return viewer->all_stacks || (viewer->uid == owner && owner != UID_UNKNOWN);
}

/* The rule that keeps something from the viewer, and how to be let in. */
typedef struct Refusal {
    char text[400];
} Refusal;
Refusal viewer_refuse_processes(const Viewer *viewer);
Refusal viewer_refuse_stacks(const Viewer *viewer);
