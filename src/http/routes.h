/* Decides who answers a request. Paths are matched exactly; nothing is served from disk. */
#pragma once

#include "http/scrape.h"

typedef struct Routes {
    const Model *model;
    ScrapeCache scrapes;
} Routes;

Outcome routes_reply(Routes *routes, Connection *connection, const char *method, const char *path);
