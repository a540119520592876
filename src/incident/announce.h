/* Says that an incident has happened: in the journal with fields, or else in a line of the log. */
#pragma once

#include "incident/incident.h"

/* `journalctl MESSAGE_ID=...` finds them, so it never changes. */
#define INCIDENT_MESSAGE_ID "6f1c0d7be2a54c0e9b3d85a41f27c9e3"

/* `id` is NULL if it could not be recorded. */
void announce_incident(const IncidentSummary *event, unsigned count, const char *id);

/* Appends what happened to whom, without a full stop. */
void incident_describe(Buffer *line, const IncidentSummary *event);
