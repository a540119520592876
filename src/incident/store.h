/* The incidents, one file each in the state folder. Only their heads stay in memory. Files are written off
 * the loop; an incident that cannot be is served from memory, and tried again. */
#pragma once

#include "incident/json.h"
#include "store/store.h"

typedef struct Archive Archive;

/* Returns NULL when out of memory. */
Archive *archive_new(Model *model, const Store *store);

void archive_free(Archive *archive);

/* Saves what is left, and waits for the disk. Call it last, after store_save_now(). */
int archive_save_now(Archive *archive, Error *error);

/* Call after store_save_if_due(). The first call that has a folder loads it. */
void archive_tend(Archive *archive);

/* Call after store_repair(). Makes a removed folder again, and loads the files that could not be read. */
void archive_repair(Archive *archive);

/* Newest first; NULL past the last. Pointers hold until the next call of archive_put(), archive_tend() or
 * archive_repair(). */
const Incident *archive_at(const Archive *archive, size_t index);
Incident *archive_find(const Archive *archive, const char *id);

/* The newest of this kind in this place, up to a time. An empty name matches any. */
Incident *archive_find_last(const Archive *archive, IncidentKind kind, const char *comm, const char *place,
                            double until);

/* An incident that can be read on any thread, whatever becomes of the archive. */
typedef struct IncidentLoan {
    Incident *incident; /* a copy */
    int folder_fd;      /* -1 if the copy has its body */
} IncidentLoan;

/* Call incident_loan_done() whatever the result. */
int archive_lend(const Archive *archive, const Incident *incident, IncidentLoan *loan);
void incident_loan_done(IncidentLoan *loan);

/* Appends the whole object. */
int incident_loan_read(const IncidentLoan *loan, Buffer *output, Error *error);

typedef struct IncidentFacts {
    IncidentKind kind;
    pid_t pid;
    uid_t owner;
    const char *comm;
    const char *place;
    double time;
    double age_seconds;
} IncidentFacts;

/* Adds an incident, or gives `loop` new evidence and adds to its count. Takes over both buffers' memory.
 * Returns NULL when out of memory. */
Incident *archive_put(Archive *archive, Incident *loop, const IncidentFacts *facts, unsigned count,
                      Buffer *head, Buffer *body);

/* Replaces the body alone, likewise. */
void archive_amend(Archive *archive, Incident *incident, Buffer *body);

/* Adds to the count alone. That is saved within a few seconds. */
void archive_count(Archive *archive, Incident *incident, unsigned count, double time);
