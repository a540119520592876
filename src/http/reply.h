/* Ways to answer a request. A failed allocation closes the connection and nothing else. */
#pragma once

#include <microhttpd.h>

#include "base/buffer.h"

#define CONTENT_TYPE_JSON "application/json"
#define CONTENT_TYPE_TEXT "text/plain; charset=utf-8"

typedef struct MHD_Connection Connection;
typedef struct MHD_Response Response;
typedef enum MHD_Result Outcome;

/* Takes over the buffer's memory. Returns NULL when out of memory, now or while it was filled. */
Response *response_from_buffer(Buffer *body, const char *content_type);

Response *response_from_error(const char *sentence);

/* Both pass NULL through, and on failure destroy the response and return NULL. */
Response *response_add_header(Response *response, const char *name, const char *value);
Response *response_set_type(Response *response, const char *content_type);

/* Replaces the contents, or sets `failed`. */
void body_gzip(Buffer *body);

/* Queues the response, which may be NULL, and drops the caller's reference to it. */
Outcome reply(Connection *connection, unsigned status, Response *response);

/* Ends the body with a newline, and takes it over. */
Outcome reply_json(Connection *connection, Buffer *body);

Outcome reply_wrong_method(Connection *connection, const char *allowed);
Outcome reply_text(Connection *connection, const char *content_type, const char *text);
Outcome reply_error(Connection *connection, unsigned status, const char *format, ...) PRINTF_LIKE(3, 4);
