/* Takes from the model what an incident holds. memmond(8) describes it. */
#pragma once

#include "incident/incident.h"
#include "ingest/agents.h"
#include "ingest/symbols.h"

/* The summary points into the model, as the cause does. Its time is now. */
IncidentSummary evidence_summarize(const Cause *cause);

/* All but the heap. */
void evidence_render_facts(const Model *model, const Cause *cause, Evidence *evidence);

/* A copy of a process's heap in each view, which does not need its table. Start from `{ 0 }`. */
typedef struct HeapViews {
    Profile *profile; /* NULL if there was no agent */
    StackList stacks[VIEW_COUNT];
} HeapViews;

void heap_views_take(HeapViews *views, const Agents *agents, const Cause *cause);
void heap_views_done(HeapViews *views);

/* With the names that are known. */
void heap_views_render(const HeapViews *views, const Symbols *symbols, Evidence *evidence);
