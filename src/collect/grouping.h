/* Puts each process in its group. Without rules that is its name, at once. With rules the worker matches it,
 * since that takes its command line. */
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
