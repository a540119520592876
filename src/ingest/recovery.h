/* Finds the tables that were not offered: those of agents that are older than the daemon, where no systemd
 * has kept them, and those whose offer failed. It looks once at each process of the first poll, and at each
 * later one that has shared memory, a few at a time and off the loop. */
#pragma once

#include "ingest/addressee.h"
#include "ingest/agents.h"

typedef struct Recovery Recovery;

/* Gives NULL without a socket that agents could mean. It begins once there is a helper. */
int recovery_new(Model *model, Agents *agents, const Addressee *addressee, const char *procfs_path,
                 Recovery **ret);

void recovery_free(Recovery *recovery);

/* Call in each poll, before agents_poll(). */
void recovery_advance(Recovery *recovery);
