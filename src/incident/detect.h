/* Decides what is an incident: an OOM kill, a runtime's own out-of-memory error, and the start of a critical
 * alert. */
#pragma once

#include <systemd/sd-event.h>

#include "incident/store.h"
#include "ingest/agents.h"
#include "ingest/symbols.h"
#include "model/kill.h"

typedef struct Detector Detector;

/* Returns NULL when out of memory. */
Detector *detector_new(Model *model, Agents *agents, Symbols *symbols, IncidentStore *incident_store,
                       const char *procfs_path, sd_event *loop, const Store *store);

/* Records the kills whose victims were still being looked for. */
void detector_free(Detector *detector);

/* The context is the Detector. */
Subscriber detector_on_event;

/* Call after each poll. */
void detector_end_poll(Detector *detector);

/* Call each time that a look-up of symbols has ended. */
void detector_note_symbols(Detector *detector);

/* Whether a process has ended that may yet prove to have been killed. */
bool detector_awaits_reports(const Detector *detector);
