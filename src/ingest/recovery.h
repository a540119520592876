/* Finds the tables of the agents that are older than the daemon, where no systemd has kept them. It looks
 * once at each process of the first poll, a few at a time and off the loop; later agents find the socket. */
#pragma once

#include "ingest/addressee.h"
#include "ingest/agents.h"

typedef struct Recovery Recovery;

/* Gives NULL without a socket that agents could mean. It begins once there is a helper. */
int recovery_new(Model *model, Agents *agents, const Addressee *addressee, const char *procfs_path,
                 Recovery **ret);

/* Returns NULL. */
Recovery *recovery_free(Recovery *recovery);

/* Call in each poll, before agents_poll(). Returns false once it has finished. */
bool recovery_advance(Recovery *recovery);
