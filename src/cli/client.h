/* The daemon's JSON API, over its Unix socket or TCP. One connection is kept between requests. */
#pragma once

#include <cJSON.h>
#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"

typedef struct Client Client;

/* With a NULL `url` it looks in the default places. Nothing is contacted yet. Returns -EINVAL for a bad
 * URL. */
int client_new(const char *url, Client **ret, Error *error);
void client_free(Client *client);

/* Fetches a JSON object, which the caller deletes. Returns -ENOENT only if the daemon says that there is no
 * such thing, and never -EINVAL. */
int client_get(Client *client, const char *route, cJSON **ret, Error *error);
int client_get_process(Client *client, pid_t pid, cJSON **ret, Error *error);

/* Likewise, but waits a moment for a process that the daemon has yet to see, as in `cmd & memmon watch $!`.
 */
int client_await_process(Client *client, pid_t pid, cJSON **ret, Error *error);

/* Adds NAME=VALUE to a route's query, unless the value is NULL. */
void route_add_parameter(Buffer *route, const char *name, const char *value);

DEFINE_CLEANUP(Client *, client_free)
DEFINE_CLEANUP(cJSON *, cJSON_Delete)
