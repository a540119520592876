/* Matches OOM kills with the processes that are dying or gone, and with the limit that was hit. */
#pragma once

#include "incident/event.h"

typedef struct Inquest {
    Model *model;
    int procfs_fd;
    EventHandler *handler;
    void *context;
} Inquest;

/* Hands on an event for each victim found, and returns how many of the kills are left. `late` says that the
 * kills are from an earlier poll, so that an exit since may be the victim's parent's. */
unsigned victims_name(const Inquest *inquest, const Kill *kill, bool late);

/* Hands on one event for all of the kills. */
void victims_give_up(const Inquest *inquest, const Kill *kill);
