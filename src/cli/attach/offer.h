/* Passes a table to the daemon on behalf of a process, which may have no way to agent.sock. */
#pragma once

#include "cli/attach/target.h"
#include "cli/client/client.h"

/* The folder of the daemon that has answered the client, from the root and without links. */
int offer_find_folder(const Client *client, char ret[static PATH_MAX], Error *error);

/* Returns once the daemon has taken or refused it. With no table, the daemon drops one that has been
 * detached. */
int offer_table(const char *folder, const Target *target, AgentKind kind, int table_fd, Error *error);
