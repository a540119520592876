/* agent.sock. A peer is known by its credentials, which the kernel translates from any PID namespace. A line
 * that is refused is answered with {"error": "..."}; a good one gets no answer. */
#pragma once

#include <systemd/sd-event.h>

#include "ingest/agents.h"

enum {
    MAX_PEERS = 512,
    MAX_PEERS_PER_USER = 128,
};

typedef struct Inbox Inbox;

/* Returns the process with this PID as it is now, or NULL. */
typedef Process *ProcessFinder(pid_t pid, void *context);

typedef struct InboxOptions {
    sd_event *event;
    Model *model;
    Agents *agents;
    ProcessFinder *find_process;
    void *context;
    unsigned spare_descriptors;
    const char *procfs_path;
} InboxOptions;

/* Takes over the listening socket, also on failure. */
int inbox_new(const InboxOptions *options, int fd, Inbox **ret);
void inbox_free(Inbox *inbox);

/* Call after each poll. */
void inbox_tend(Inbox *inbox);
