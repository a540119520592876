/* The private daemon of memmon run. A supervisor process owns it and its folder, and removes both when memmon
 * ends, in whatever way. */
#pragma once

#include <limits.h>

#include "cli/client/client.h"

typedef struct PrivateDaemon {
    char folder[80];  /* short, since it holds sockets */
    pid_t supervisor; /* 0 if there is none */
    int stop_fd;
    Client *client; /* NULL unless it was started */
} PrivateDaemon;

/* Returns once it follows our descendants. Start from `{ 0 }`, and stop it even after a failure. */
int private_daemon_start(PrivateDaemon *daemon, Error *error);
void private_daemon_stop(PrivateDaemon *daemon);

bool private_daemon_answers(const PrivateDaemon *daemon);

/* Waits until it has seen what has happened so far. */
void private_daemon_catch_up(const PrivateDaemon *daemon);
