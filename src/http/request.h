/* A request, with its query string taken apart. */
#pragma once

#include "http/reply.h"
#include "model/viewer.h"

enum {
    MAX_PARAMETERS = 16
};

typedef struct Request {
    Connection *connection;
    const char *method;
    const char *path;
    Client *client;
    Viewer viewer;
    Label parameters[MAX_PARAMETERS];
    size_t count;
} Request;

/* Returns a sentence on what is wrong with the parameters, or NULL. */
const char *request_read_parameters(Request *request);

const char *request_parameter(const Request *request, const char *name);

/* Returns the first parameter that is not in a list that ends with NULL, or NULL. */
const char *request_stray_parameter(const Request *request, const char *const *known);

const char *request_header(const Request *request, const char *name);
bool request_has_body(const Request *request);
