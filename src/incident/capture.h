/* Turns a cause into an incident: counted, announced, stored at once, and stored again when its frames have
 * names. */
#pragma once

#include "incident/evidence.h"
#include "incident/reserve.h"
#include "incident/store.h"

/* Beyond these, an incident keeps the names that were known at the time. */
enum {
    MAX_NAMINGS = 8
};

/* Evidence that no longer needs the model or a table. Start from `{ 0 }`. */
typedef struct Snapshot {
    Evidence facts; /* without the heap */
    HeapViews views;
} Snapshot;

typedef struct Naming {
    char id[INCIDENT_ID_SIZE]; /* empty in a free slot */
    uint64_t ticket;
    bool asks_again;
    Snapshot snapshot;
} Naming;

typedef struct IncidentCapture {
    Model *model;
    Agents *agents;
    Symbols *symbols;
    IncidentStore *incident_store;
    Reserve reserve;
    Naming namings[MAX_NAMINGS];
} IncidentCapture;

/* Stores the names that have come so far. */
void capture_done(IncidentCapture *capture);

void capture_record(IncidentCapture *capture, const Cause *cause);

/* The same in two steps, for what may prove to be an incident later. The second may empty the snapshot. */
void capture_take(IncidentCapture *capture, const Cause *cause, Snapshot *snapshot);
void capture_record_taken(IncidentCapture *capture, IncidentSummary *event, unsigned count,
                          Snapshot *snapshot);
void snapshot_done(Snapshot *snapshot);

/* Call after each poll, and each time that a look-up of symbols has ended. */
void capture_update(IncidentCapture *capture);
