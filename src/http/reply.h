/* Ways to answer a request. A failed allocation closes the connection and nothing else. */
#pragma once

#include "http/clients.h"
#include "render/stream.h"

#define CONTENT_TYPE_JSON "application/json"
#define CONTENT_TYPE_TEXT "text/plain; charset=utf-8"
#define CONTENT_TYPE_PPROF "application/octet-stream"

#define NO_ROOM_SENTENCE \
    "The replies that other clients are reading take all the memory that replies may; try again."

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

/* Charges a reply's memory to the budget until it has been sent, unless it has been charged already. If there
 * is no room, answers so and returns false. */
bool reply_reserve(Connection *connection, size_t bytes, Outcome *ret);

/* For a request that a bound keeps out for now. It also frees the connection for others. */
Outcome reply_busy(Connection *connection, unsigned status, const char *sentence);

/* Ends the body with a newline, charges it, and takes it over. */
Outcome reply_json(Connection *connection, Buffer *body);

/* What reply_stream() adds to the stream's own memory. */
enum {
    STREAM_BLOCK_BYTES = 16 << 10
};

/* Takes over the stream of JSON, which may be NULL. */
Outcome reply_stream(Connection *connection, const char *method, Stream *stream);

Outcome reply_wrong_method(Connection *connection, const char *allowed);
Outcome reply_text(Connection *connection, const char *content_type, const char *text);
Outcome reply_error(Connection *connection, unsigned status, const char *format, ...) PRINTF_LIKE(3, 4);
