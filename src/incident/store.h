/* The incidents, one file each in the state folder. Only their summaries stay in memory. Files are written
 * off the loop; an incident that cannot be is served from memory, and tried again. */
#pragma once

#include "incident/json.h"
#include "store/store.h"

typedef struct IncidentStore IncidentStore;

/* Returns NULL when out of memory. */
IncidentStore *incident_store_new(Model *model, const Store *state);

void incident_store_free(IncidentStore *store);

/* Saves what is left, and waits for the disk. Call it last, after store_save_now(). */
int incident_store_save_now(IncidentStore *store, Error *error);

/* Call after store_save_if_due(). The first call that has a folder loads it. */
void incident_store_update(IncidentStore *store);

/* Call after store_repair(). Makes a removed folder again, and loads the files that could not be read. */
void incident_store_repair(IncidentStore *store);

/* Newest first; NULL past the last. Pointers hold until the next call of incident_store_put(),
 * incident_store_update() or incident_store_repair(). */
const Incident *incident_store_at(const IncidentStore *store, size_t index);
Incident *incident_store_find(const IncidentStore *store, const char *id);

/* The incident that the event repeats, as in a crash loop, or NULL. */
Incident *incident_store_find_repeated(const IncidentStore *store, const IncidentSummary *event);

/* An incident that can be read on any thread, whatever becomes of the store. */
typedef struct IncidentLoan {
    Incident *incident; /* a copy */
    int folder_fd;      /* -1 if the copy has its evidence */
} IncidentLoan;

/* Call incident_loan_done() whatever the result. */
int incident_store_lend(const IncidentStore *store, const Incident *incident, IncidentLoan *loan);
void incident_loan_done(IncidentLoan *loan);

/* Gives the copy its evidence. Call it once. */
int incident_loan_read(IncidentLoan *loan, Error *error);

/* Adds an incident, or gives `repeated` a new summary and evidence and adds to its count; it keeps its first
 * evidence too. Takes over the evidence. Returns NULL when out of memory. */
Incident *incident_store_put(IncidentStore *store, Incident *repeated, const IncidentSummary *event,
                             unsigned count, Evidence *evidence, bool symbols_pending);

/* Replaces the evidence alone, likewise. */
void incident_store_amend(IncidentStore *store, Incident *incident, Evidence *evidence, bool symbols_pending);

/* Adds to the count alone. That is saved within a few seconds. */
void incident_store_count(IncidentStore *store, Incident *incident, unsigned count, double time);
