/* agent.sock. A peer is known by its credentials, which the kernel translates from any PID namespace. A line
 * that is refused is answered with {"error": "..."}; a good one gets no answer. An agent greets once
 * and does not listen, so while memory or descriptors are short a peer is not refused, but waits for a poll.
 */
#pragma once

#include <systemd/sd-event.h>

#include "ingest/addressee.h"
#include "ingest/agents.h"

enum {
    MAX_PEERS = 512,
    MAX_PEERS_PER_USER = 128,
};

typedef struct Inbox Inbox;

/* Finds the process with this PID as it is now, or NULL. Fails only for a shortage. */
typedef int ProcessFinder(pid_t pid, void *context, Process **ret);

typedef struct InboxOptions {
    sd_event *event;
    Model *model;
    Agents *agents;
    ProcessFinder *find_process;
    void *context;
    unsigned spare_descriptors;
    const char *procfs_path;
    Addressee addressee;
} InboxOptions;

/* Takes over the listening socket, also on failure. */
int inbox_new(const InboxOptions *options, int fd, Inbox **ret);
void inbox_free(Inbox *inbox);

int inbox_listener(const Inbox *inbox);

/* Listens on `fd` from now on, and keeps its peers. Takes over `fd`, also on failure. */
int inbox_replace_listener(Inbox *inbox, int fd);

/* Call after each poll. */
void inbox_resume(Inbox *inbox);
