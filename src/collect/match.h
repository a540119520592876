/* Finds the program of one process, and applies the rules to it. */
#pragma once

#include "collect/context.h"
#include "model/process.h"

/* On the worker. Returns false if that cannot take the job now. */
bool match_submit(CollectContext *context, Process *process);

/* At once, with the process's name standing in for its command line. */
void match_without_cmdline(CollectContext *context, Process *process);
