/* Keeps quiet about a job that climbs as its earlier runs did, and about the cgroups that grow with it. */
#pragma once

#include "model/process.h"
#include "stats/precedent.h"

void process_set_precedent(Process *process, Precedent precedent);

/* Call after each poll's samples, before the alerts are settled. */
void precedents_apply(Model *model);
