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

typedef struct Naming {
    char id[INCIDENT_ID_SIZE]; /* empty in a free slot */
    uint64_t ticket;
    bool asks_again;
    Evidence facts; /* without the heap */
    HeapViews views;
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

/* A CauseHandler, whose context is the capture. */
void capture_record(const Cause *cause, void *context);

/* Call after each poll, and each time that a look-up of symbols has ended. */
void capture_update(IncidentCapture *capture);
