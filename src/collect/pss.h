/* Proportional and unique set sizes. The kernel walks a process's page tables for these, and the process
 * cannot map memory meanwhile, so they are opt-in and read by the worker, in turn, under one budget of CPU
 * time. */
#pragma once

#include "collect/context.h"

/* Starts the reads that are due and that the budget allows. */
void pss_poll(CollectContext *context);
void pss_reconfigure(CollectContext *context);
