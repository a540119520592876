/* Decides who answers a request. Paths are matched exactly; nothing is served from disk. */
#pragma once

#include "http/heap.h"
#include "http/scrape.h"

typedef struct Routes {
    const Model *model;
    ScrapeCache scrapes;
    HeapRoutes heaps;
} Routes;

Outcome routes_reply(Routes *routes, Request *request);
