/* The daemon's JSON API, over its Unix socket or TCP. One connection is kept between requests. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "base/cjson.h"
#include "base/error.h"
#include "cli/client/endpoint.h"

typedef struct Client Client;

/* With a NULL `url` it looks in the default places. Nothing is contacted yet. Returns -EINVAL for a bad
 * URL. */
int client_new(const char *url, Client **ret, Error *error);

/* A client of the same daemon, with a connection of its own. */
int client_copy(const Client *client, Client **ret, Error *error);
void client_free(Client *client);

/* Fetches a JSON object, which the caller deletes. Returns -ENOENT only if the daemon says that there is no
 * such thing, and never -EINVAL. -EACCES asks for a password, -EPROTO is a failure of TLS, and -ETIMEDOUT is
 * silence. */
int client_get(Client *client, const char *route, cJSON **ret, Error *error);
int client_get_process(Client *client, pid_t pid, cJSON **ret, Error *error);

/* Likewise for a reply that must have this array. */
int client_get_list(Client *client, const char *route, const char *name, cJSON **ret, const cJSON **ret_list,
                    Error *error);
int client_post(Client *client, const char *route, cJSON **ret, Error *error);

/* For a route that may take `seconds` to answer, on top of what any request is allowed. */
int client_post_slow(Client *client, const char *route, double seconds, cJSON **ret, Error *error);

/* Appends a gzipped reply, as it is, to `output`. */
int client_get_gzip(Client *client, const char *route, Buffer *output, Error *error);

/* Appends a reply of any kind to `output`, and gives up after `seconds`. */
int client_get_text(Client *client, const char *route, int seconds, Buffer *output, Error *error);

/* The place that answered, or else the last one tried; and why no connection was made there, or 0. */
const Endpoint *client_endpoint(const Client *client);
int client_connect_errno(const Client *client);

/* The daemon may have yet to see a process, as in `cmd & memmon watch $!`. If that could be why a request had
 * this result, sleeps briefly and returns true, so that the caller asks again. */
bool client_wait_for_newborn(int result, pid_t pid);
int client_await_process(Client *client, pid_t pid, cJSON **ret, Error *error);

/* Adds a slash and the escaped name to a route's path. */
void route_add_segment(Buffer *route, const char *name);

/* Adds NAME=VALUE to a route's query, unless the value is NULL. */
void route_add_parameter(Buffer *route, const char *name, const char *value);

DEFINE_CLEANUP(Client *, client_free)

/* The daemon's sentence, if it has left out of some reply what this user may not see; else NULL. */
const char *client_withheld(const Client *client);
