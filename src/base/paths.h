/* Where the daemon's sockets are by default. The daemon and its clients must agree on this. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "base/error.h"

#define SYSTEM_RUNTIME_DIRECTORY "/run/memmond"
#define API_SOCKET_NAME "api.sock"

/* Set by the shipped unit, which restarts a daemon that fails and outlasts an OOM kill of the symbolizer. */
#define SHIPPED_UNIT_VARIABLE "MEMMOND_SHIPPED_UNIT"

/* In a folder of its own, which a container can mount. */
#define AGENT_SOCKET_FOLDER "agent"
#define AGENT_SOCKET_NAME AGENT_SOCKET_FOLDER "/agent.sock"

/* The shipped units that make those two sockets. */
#define SOCKET_UNITS "memmond-api.socket memmond-agent.socket"

/* The runtime directory of a daemon started by this user: the system's for root, else one under
 * XDG_RUNTIME_DIR, else one in /tmp. */
void runtime_directory_default(char ret[static PATH_MAX]);

/* Anyone can make a folder in /tmp first, so a default directory is used only if it is this user's or
 * root's. Returns 0 or a negative errno. */
int runtime_directory_check_owner(const char *path, Error *error);

/* Finds another of our programs or libraries: beside this program, so that a build tree works without being
 * installed, or else in its folder. Returns whether it is there. */
bool product_find(const char *name, const char *folder, char ret[static PATH_MAX]);

/* Opens a program now, one of three at most, so that product_find() has a path to it even once its folder is
 * closed to us. */
void product_hold(const char *name, const char *folder);
