/* Puts a finding into words. Each function appends. */
#pragma once

#include "why/finding.h"

void words_summarize(Buffer *text, const Model *model, const Finding *finding, const Viewer *viewer);

/* A command for a shell, or nothing. */
void words_advise(Buffer *command, const Model *model, const Finding *finding, const Viewer *viewer);

/* Leads up to the summary of the limit that a subject shares. */
void words_clear_bystander(Buffer *text, const Finding *finding);

/* The process whose stacks would show the cause, if it lacks the agent for that; or NULL. */
const Process *words_find_unattached(const Model *model, const Finding *finding, const Viewer *viewer);
