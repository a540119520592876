/* Finds the processes of a run that have no agent, so that a leak check does not pass for lack of looking. */
#pragma once

#include "base/error.h"
#include "cli/run/meter.h"

/* Call after each sample. Sets the problem if a process but `exempt` has no agent, and holds enough to have
 * leaked more than `max_leak_bytes`. */
void coverage_check(const Meter *meter, pid_t exempt, double max_leak_bytes, Error *problem);
