/* What an incident holds, as members of a JSON object. memmond(8) describes them. */
#pragma once

#include "incident/cause.h"
#include "ingest/agents.h"
#include "ingest/symbols.h"

/* The members that the list of incidents shows too. */
void evidence_render_head(const Cause *cause, bool has_heap, Buffer *output);

/* The rest, but for the heap. */
void evidence_render_facts(const Model *model, const Cause *cause, Buffer *output);

/* A copy of a process's heap in each view, which does not need its table. Start from `{ 0 }`. */
typedef struct HeapViews {
    Profile *profile; /* NULL if there was no agent */
    StackList stacks[VIEW_COUNT];
} HeapViews;

void heap_views_take(HeapViews *views, const Agents *agents, const Process *process);
void heap_views_done(HeapViews *views);

/* Appends to members that are there already, with the names that are known. */
void heap_views_render(const HeapViews *views, const Symbols *symbols, bool symbols_pending, Buffer *output);

/* Empty if unknown. */
const char *cause_cgroup_path(const Cause *cause);
const Placement *cause_placement(const Cause *cause); /* or NULL */
uid_t cause_owner(const Cause *cause);

extern const char *const certainty_names[];
