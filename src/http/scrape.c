#include "http/scrape.h"

#include "base/clock.h"
#include "http/negotiate.h"
#include "render/metrics.h"

/* Under a long poll interval, this keeps memmond_snapshot_age_seconds true. */
#define MAX_CACHE_SECONDS 2

static const char *const content_types[FORMAT_COUNT] = {
    [FORMAT_PROMETHEUS] = "text/plain; version=0.0.4; charset=utf-8",
    [FORMAT_OPENMETRICS] = "application/openmetrics-text; version=1.0.0; charset=utf-8",
};

static Response *render(const Model *model, MetricsFormat format, bool gzip, double now)
{
    CLEANUP(buffer_done) Buffer body = { 0 };

    if (metrics_render(model, format, now, &body) < 0)
        return NULL;
    if (gzip)
        body_gzip(&body);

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
