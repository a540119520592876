/* Has the private daemon read the whole profile of a Go program that is stopped at its exit. The daemon then
 * leaves out what the runtime holds for itself, and reads the program no more. Errors are as in exit.h. */
#pragma once

#include "cli/client/client.h"
#include "cli/go/hold.h"
#include "procfs/process.h"

int go_await_final_reading(Client *daemon, const GoHold *hold, const ProcStat *stat, Error *error);
