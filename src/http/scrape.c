#include "http/scrape.h"

#include <errno.h>

#include "base/clock.h"
#include "http/negotiate.h"
#include "render/metrics.h"

/* Under a long poll interval, this keeps memmond_snapshot_age_seconds true. */
#define MAX_CACHE_SECONDS 2

static const char *const content_types[FORMAT_COUNT] = {
    [FORMAT_PROMETHEUS] = "text/plain; version=0.0.4; charset=utf-8",
    [FORMAT_OPENMETRICS] = "application/openmetrics-text; version=1.0.0; charset=utf-8",
};

/* A slow reader keeps it past the cache, and so it is charged for as long as it lives. */
typedef struct Scrape {
    Buffer body;
    Charge charge;
} Scrape;

static void scrape_free(void *pointer)
{
    Scrape *scrape = pointer;

    charge_release(&scrape->charge);
    buffer_done(&scrape->body);
    free(scrape);
}

/* Returns -ENOMEM, or -ENOBUFS past the budget. */
static int render(Budget *budget, const Model *model, MetricsFormat format, bool gzip, Response **ret)
{
    Scrape *scrape = calloc(1, sizeof *scrape);

    if (!scrape)
        return -ENOMEM;
    scrape->charge.budget = budget;
    int r = metrics_render(model, format, clock_since_boot(), &scrape->body);
    if (r == 0 && gzip)
        body_gzip(&scrape->body);
    if (r == 0 && !charge_try(&scrape->charge, USE_SCRAPE, scrape->body.length))
        r = -ENOBUFS;

    Response *response = r < 0 || scrape->body.failed
                             ? NULL
                             : MHD_create_response_from_buffer_with_free_callback_cls(
                                   scrape->body.length, scrape->body.data, scrape_free, scrape);
    if (!response)
        scrape_free(scrape);
    response = response_set_type(response, content_types[format]);
    if (gzip)
        response = response_add_header(response, MHD_HTTP_HEADER_CONTENT_ENCODING, "gzip");
    *ret = response_add_header(response, MHD_HTTP_HEADER_VARY, "Accept, Accept-Encoding");
    return r < 0 ? r : *ret ? 0 : -ENOMEM;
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

    Budget *budget = client_of(connection)->charge.budget;
    Response **response = &cache->responses[format][gzip];
    int r = *response ? 0 : render(budget, model, format, gzip, response);

    /* The other variants may be all that is in the way. */
    if (r == -ENOBUFS) {
        scrape_cache_clear(cache);
        r = render(budget, model, format, gzip, response);
    }
    if (r == -ENOBUFS) {
        budget->health->bound_hits[BOUND_REPLIES]++;
        return reply_busy(connection, MHD_HTTP_SERVICE_UNAVAILABLE, NO_ROOM_SENTENCE);
    }
    return r < 0 ? reply_error(connection, MHD_HTTP_SERVICE_UNAVAILABLE, "The daemon is out of memory.")
                 : MHD_queue_response(connection, MHD_HTTP_OK, *response);
}
