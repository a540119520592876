/* Where a daemon may be listening. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

enum {
    ENDPOINT_URL_SIZE = 2048,
    MAX_ENDPOINTS = 2,
};

typedef struct Endpoint {
    char url[ENDPOINT_URL_SIZE];  /* what a route is appended to */
    char name[ENDPOINT_URL_SIZE]; /* for messages: the socket's path, or the URL without its password */
    bool is_socket;
    bool is_local; /* a socket or loopback, which a proxy could not reach */
} Endpoint;

/* Takes http://..., https://... or unix:PATH. Returns 0, -EINVAL or -ENOMEM. */
int endpoint_parse(const char *text, Endpoint *ret, Error *error);

/* The sockets to try when no URL is given, in order. Returns how many, or -ENAMETOOLONG. */
int endpoint_list_defaults(Endpoint ret[static MAX_ENDPOINTS], Error *error);
