/* Decides who answers a request. Paths are matched exactly; nothing is served from disk. */
#pragma once

#include "http/collect.h"
#include "http/gate.h"
#include "http/incidents.h"
#include "http/past.h"
#include "http/profiles.h"
#include "http/scrape.h"
#include "http/why.h"

typedef struct Routes {
    const Model *model;
    const IncidentStore *incident_store;
    Surveyor *surveyor;
    HistoryStore *history;
    sd_event *event;
    ScrapeCache scrapes;
    Tasks tasks;
    Inquirer inquirer;
    HeapSources heaps;
    CollectRoute collects;
} Routes;

Secrecy routes_secrecy(const char *path);
Outcome routes_reply(Routes *routes, Request *request);

/* Resumes the suspended requests that need wait no longer, or with INFINITY all. Returns whether there were
 * any. */
bool routes_resume(Routes *routes, double now);

/* Call when any request has ended. */
void routes_forget(Routes *routes, const Client *client);
