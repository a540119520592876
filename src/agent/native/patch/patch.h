/* Reaches the calls that the loader does not bind to the agent: in a process that is attached to, under an
 * allocator that comes first, and from a plugin that is opened with RTLD_DEEPBIND.
 *
 * Each word that the loader has set to a function is changed to its stand-in. So is the function's own
 * dynamic symbol, and then the loader does the same for whatever it binds later, lazily or in a new library.
 * These take the loader's lock, and the caller must be marked busy. */
#pragma once

#include <stdbool.h>

/* Whether a library with its own malloc() is searched before the agent. */
bool patch_is_needed(void);

/* A preloaded agent hears of the host's restrictions already. Returns false if the kernel refused a part. */
bool patch_install(bool with_restrictions);

/* The stand-ins go on working, for the host may have kept a pointer to one. */
void patch_remove(void);
