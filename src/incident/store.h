/* The incidents, one file each in the state folder. Only their summaries stay in memory. Files are written
 * off the loop; an incident that cannot be is served from memory, and tried again. */
#pragma once

#include "incident/json.h"
#include "store/store.h"

typedef struct Archive Archive;

/* Returns NULL when out of memory. */
Archive *archive_new(Model *model, const Store *state);

void archive_free(Archive *store);

/* Saves what is left, and waits for the disk. Call it last, after store_save_now(). */
int archive_save_now(Archive *store, Error *error);

/* Call after store_save_if_due(). The first call that has a folder loads it. */
void archive_tend(Archive *store);

/* Call after store_repair(). Makes a removed folder again, and loads the files that could not be read. */
void archive_repair(Archive *store);

/* Newest first; NULL past the last. Pointers hold until the next call of archive_put(), archive_tend() or
 * archive_repair(). */
const Incident *archive_at(const Archive *store, size_t index);
Incident *archive_find(const Archive *store, const char *id);

/* The incident that the event repeats, as in a crash loop, or NULL. */
Incident *archive_find_repeated(const Archive *store, const IncidentSummary *event);

/* An incident that can be read on any thread, whatever becomes of the store. */
typedef struct IncidentLoan {
    Incident *incident; /* a copy */
    int folder_fd;      /* -1 if the copy has its evidence */
} IncidentLoan;

/* Call incident_loan_done() whatever the result. */
int archive_lend(const Archive *store, const Incident *incident, IncidentLoan *loan);
void incident_loan_done(IncidentLoan *loan);

/* Gives the copy its evidence. Call it once. */
int incident_loan_read(IncidentLoan *loan, Error *error);

/* Adds an incident, or gives `repeated` a new summary and evidence and adds to its count. Takes over the
 * evidence. Returns NULL when out of memory. */
Incident *archive_put(Archive *store, Incident *repeated, const IncidentSummary *event, unsigned count,
                      Evidence *evidence, bool symbols_pending);

/* Replaces the evidence alone, likewise. */
void archive_amend(Archive *store, Incident *incident, Evidence *evidence, bool symbols_pending);

/* Adds to the count alone. That is saved within a few seconds. */
void archive_count(Archive *store, Incident *incident, unsigned count, double time);
