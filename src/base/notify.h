/* Messages for the service manager. sd_notify() waits while the manager's socket is full, as it is when the
 * host is short of memory, so they go through a thread. Without a manager these do nothing, and succeed. */
#pragma once

#include "base/macros.h"

/* Connects now, in case the socket is closed to the user whom we are about to become. */
void notify_connect(void);

/* Returns 0 or a negative errno. */
int notify_start(void);

/* Gives the manager a few seconds to take what is still queued. */
void notify_flush(void);

void notify_send(const char *format, ...) PRINTF_LIKE(1, 2);

/* The descriptor stays the caller's. After a negative errno, try again later. */
int notify_send_descriptor(const char *state, int fd);
