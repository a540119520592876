/* Serves /metrics. Each variant is rendered when first asked for after a poll, and that one response is
 * shared by every request until the next. Start from `{ 0 }`. */
#pragma once

#include "http/reply.h"
#include "model/model.h"
#include "render/exposition.h"

typedef struct ScrapeCache {
    uint64_t generation;
    double time;
    Response *responses[FORMAT_COUNT][2]; /* plain and gzipped */
} ScrapeCache;

Outcome scrape_reply(ScrapeCache *cache, const Model *model, Connection *connection);
void scrape_cache_clear(ScrapeCache *cache);
