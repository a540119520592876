#include "http/scrape.h"

#include <libdeflate.h>

#include "base/clock.h"
#include "http/negotiate.h"
#include "render/metrics.h"

/* Under a long poll interval, this keeps memmond_snapshot_age_seconds true. */
#define MAX_CACHE_SECONDS 2

/* The fastest level needs a third of the memory of the default, for a reply about a fifth larger. */
enum {
    GZIP_LEVEL = 1
};

static const char *const content_types[FORMAT_COUNT] = {
    [FORMAT_PROMETHEUS] = "text/plain; version=0.0.4; charset=utf-8",
    [FORMAT_OPENMETRICS] = "application/openmetrics-text; version=1.0.0; charset=utf-8",
};

static void compress(Buffer *body)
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

static Response *render(const Model *model, MetricsFormat format, bool gzip, double now)
{
    CLEANUP(buffer_done) Buffer body = { 0 };

    if (metrics_render(model, format, now, &body) < 0)
        return NULL;
    if (gzip)
        compress(&body);

    Response *response = response_from_buffer(&body, content_types[format]);
    if (gzip)
        response = response_add_header(response, MHD_HTTP_HEADER_CONTENT_ENCODING, "gzip");
    return response_add_header(response, MHD_HTTP_HEADER_VARY, "Accept, Accept-Encoding");
}

void scrape_cache_clear(ScrapeCache *cache)
{
    for (int format = 0; format < FORMAT_COUNT; format++)
        for (int gzip = 0; gzip < 2; gzip++)
            if (cache->responses[format][gzip])
                MHD_destroy_response(TAKE_POINTER(cache->responses[format][gzip]));
}

Outcome scrape_reply(ScrapeCache *cache, const Model *model, Connection *connection)
{
    MetricsFormat format =
        negotiate_format(MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_ACCEPT));
    bool gzip = negotiate_gzip(
        MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_ACCEPT_ENCODING));
    double now = clock_since_boot();

    if (cache->generation != model->generation || now - cache->time > MAX_CACHE_SECONDS) {
        scrape_cache_clear(cache);
        cache->generation = model->generation;
        cache->time = now;
    }

    Response **response = &cache->responses[format][gzip];
    if (!*response && !(*response = render(model, format, gzip, now)))
        return reply_error(connection, MHD_HTTP_SERVICE_UNAVAILABLE, "The daemon is out of memory.");
    return MHD_queue_response(connection, MHD_HTTP_OK, *response);
}
