/* Puts each process in its group. Without rules that is its program, which for most is their name. The worker
 * applies rules and finds the program of an interpreter, since those take the command line. */
#pragma once

#include "collect/context.h"
#include "model/process.h"

/* Call at each refresh of a process. `changed` says that its name, user or cgroup is new. */
void grouping_review(CollectContext *context, Process *process, bool changed);

/* In each poll, before and after the worker's results are collected. */
void grouping_submit(CollectContext *context);
void grouping_settle(CollectContext *context, bool worker_stuck);

/* Processes keep their groups until the new rules have been applied to them. */
void grouping_reconfigure(CollectContext *context);
