/* What a Go program, our own child, still holds as it exits with status 0. Its profile is switched on before
 * any of its own code runs. At its exit it is held, its garbage is collected, and the private daemon reads
 * the profile. It is traced only while its runtime starts. This is for x86-64, and refuses elsewhere.
 *
 * Whatever fails, the program ends with its own status. Errors are negative errno, with a clause that goes on
 * from "what it held at exit is not known, because ". Call all of these from the thread that forks. */
#pragma once

#include <stdint.h>

#include "cli/client/client.h"

typedef struct GoExit GoExit;

/* In the child, as the last thing before exec. The program gets the signal mask that memmon was started with.
 * Not for one that is set-user-ID or has file capabilities, which tracing would take from it. */
void go_exit_prepare_child(void);

/* Must follow once exec has succeeded, before any wait for the child. The program runs on whatever this
 * returns, and it is never reaped here. */
int go_exit_begin(pid_t pid, uint64_t sample_bytes, GoExit **ret, Error *error);

/* Whether it is held. This is one read of its memory. Its other goroutines still run, so ask often. */
bool go_exit_is_reached(GoExit *watch);

/* Returns once the daemon has the final profile among those of exited processes, and lets the program exit,
 * also on failure. If the program has ended and was never held, this says why that may be. */
int go_exit_finish(GoExit *watch, Client *daemon, Error *error);

/* A program that still runs is then no longer held at its exit. Takes NULL. */
void go_exit_free(GoExit *watch);
DEFINE_CLEANUP(GoExit *, go_exit_free)
