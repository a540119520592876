#include "http/reply.h"

#include <stdarg.h>
#include <stdio.h>

#include "render/json.h"

Response *response_add_header(Response *response, const char *name, const char *value)
{
    if (!response || MHD_add_response_header(response, name, value) == MHD_YES)
        return response;
    MHD_destroy_response(response);
    return NULL;
}

Response *response_set_type(Response *response, const char *content_type)
{
    /* Bodies hold names chosen by other people, so a browser must not guess that they are HTML. */
    response = response_add_header(response, "X-Content-Type-Options", "nosniff");
    return response_add_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, content_type);
}

Response *response_from_buffer(Buffer *body, const char *content_type)
{
    Response *response =
        body->failed ? NULL
                     : MHD_create_response_from_buffer(body->length, body->data, MHD_RESPMEM_MUST_FREE);

    if (response)
        *body = (Buffer){ 0 };
    return response_set_type(response, content_type);
}

Response *response_from_error(const char *sentence)
{
    CLEANUP(buffer_done) Buffer body = { 0 };
    Json json = { .output = &body };

    json_open_object(&json, NULL);
    json_string(&json, "error", sentence);
    json_close_object(&json);
    buffer_append_text(&body, "\n");
    return response_from_buffer(&body, CONTENT_TYPE_JSON);
}

Outcome reply(Connection *connection, unsigned status, Response *response)
{
    if (!response)
        return MHD_NO;
    Outcome outcome = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return outcome;
}

Outcome reply_text(Connection *connection, const char *content_type, const char *text)
{
    CLEANUP(buffer_done) Buffer body = { 0 };

    buffer_append_text(&body, text);
    return reply(connection, MHD_HTTP_OK, response_from_buffer(&body, content_type));
}

Outcome reply_error(Connection *connection, unsigned status, const char *format, ...)
{
    char sentence[512];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(sentence, sizeof sentence, format, arguments);
    va_end(arguments);
    return reply(connection, status, response_from_error(sentence));
}
