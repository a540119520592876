/* Decides what is an incident: an OOM kill, a JVM's OutOfMemoryError, and the start of a critical alert. */
#pragma once

#include "ingest/agents.h"
#include "ingest/symbols.h"
#include "model/incident.h"
#include "store/archive.h"

typedef struct Blackbox Blackbox;

/* Returns NULL when out of memory. */
Blackbox *blackbox_new(Model *model, Agents *agents, Symbols *symbols, Archive *archive,
                       const char *procfs_path);

/* Records the kills whose victims were still being looked for. */
void blackbox_free(Blackbox *blackbox);

void blackbox_note_kill(Blackbox *blackbox, const Kill *kill);

/* Call before a process or its agent's table is let go. */
void blackbox_last_look(Blackbox *blackbox, Process *process);

/* Call after each poll. */
void blackbox_tend(Blackbox *blackbox);

/* Call each time that a look-up of symbols has ended. */
void blackbox_note_symbols(Blackbox *blackbox);
