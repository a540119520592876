#include "http/reply.h"

#include <libdeflate.h>
#include <stdarg.h>
#include <stdio.h>

#include "render/json.h"

/* The fastest level needs a third of the memory of the default, for a reply about a fifth larger. */
enum {
    GZIP_LEVEL = 1
};

/* The number of connections bounds these. */
enum {
    MAX_UNCHARGED_BYTES = 4 << 10
};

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

void body_gzip(Buffer *body)
{
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(GZIP_LEVEL);
    Buffer packed = { .capacity = libdeflate_gzip_compress_bound(compressor, body->length) };

    packed.data = malloc(packed.capacity);
    if (compressor && packed.data)
        packed.length =
            libdeflate_gzip_compress(compressor, body->data, body->length, packed.data, packed.capacity);
    packed.failed = packed.length == 0;
    libdeflate_free_compressor(compressor);
    buffer_done(body);
    *body = packed;
}

Response *response_from_error(const char *sentence)
{
    CLEANUP(buffer_done) Buffer body = { 0 };

    json_error_line(&body, sentence);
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
    char sentence[640];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(sentence, sizeof sentence, format, arguments);
    va_end(arguments);
    return reply(connection, status, response_from_error(sentence));
}

Outcome reply_busy(Connection *connection, unsigned status, const char *sentence)
{
    Response *response = response_add_header(response_from_error(sentence), MHD_HTTP_HEADER_RETRY_AFTER, "5");

    return reply(connection, status, response_add_header(response, MHD_HTTP_HEADER_CONNECTION, "close"));
}

bool reply_reserve(Connection *connection, size_t bytes, Outcome *ret)
{
    Charge *charge = &client_of(connection)->charge;

    if (bytes <= MAX_UNCHARGED_BYTES || charge->bytes > 0 || charge_try(charge, USE_ANSWER, bytes))
        return true;
    charge->budget->health->bound_hits[BOUND_REPLIES]++;
    *ret = reply_busy(connection, MHD_HTTP_SERVICE_UNAVAILABLE, NO_ROOM_SENTENCE);
    return false;
}

Outcome reply_json(Connection *connection, Buffer *body)
{
    Outcome outcome = MHD_NO;

    buffer_append_text(body, "\n");
    return reply_reserve(connection, body->length, &outcome)
               ? reply(connection, MHD_HTTP_OK, response_from_buffer(body, CONTENT_TYPE_JSON))
               : outcome;
}

static ssize_t read_stream(void *stream, UNUSED uint64_t position, char *output, size_t size)
{
    ssize_t length = stream_read(stream, output, size);

    return length > 0    ? length
           : length == 0 ? MHD_CONTENT_READER_END_OF_STREAM
                         : MHD_CONTENT_READER_END_WITH_ERROR;
}

static void free_stream(void *stream)
{
    stream_free(stream);
}

Outcome reply_stream(Connection *connection, const char *method, Stream *stream)
{
    Response *response = !stream ? NULL
                                 : MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, STREAM_BLOCK_BYTES,
                                                                     read_stream, stream, free_stream);

    if (!response)
        stream_free(stream);
    /* libmicrohttpd 0.9.75 sends a closing chunk even after HEAD, so that reply must not be chunked. */
    else if (streq(method, MHD_HTTP_METHOD_HEAD))
        MHD_set_response_options(response, MHD_RF_HTTP_VERSION_1_0_ONLY, MHD_RO_END);
    return reply(connection, MHD_HTTP_OK, response_set_type(response, CONTENT_TYPE_JSON));
}

Outcome reply_wrong_method(Connection *connection, const char *allowed)
{
    char sentence[64];

    snprintf(sentence, sizeof sentence, "This route allows only %s.", allowed);
    return reply(connection, MHD_HTTP_METHOD_NOT_ALLOWED,
                 response_add_header(response_from_error(sentence), MHD_HTTP_HEADER_ALLOW, allowed));
}
