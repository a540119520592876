/* Names for the locations of a profile. They are looked up when first asked for, one module at a time, and
 * remembered. */
#pragma once

#include <systemd/sd-event.h>

#include "ingest/holders.h"
#include "model/profile.h"

typedef struct Symbols Symbols;

/* Returns NULL when out of memory. */
Symbols *symbols_new(sd_event *event, const char *procfs_path);
void symbols_free(Symbols *symbols);

/* Call before the first request. Downloads are kept in the state folder. Returns 0 or -ENOMEM. */
int symbols_use(Symbols *symbols, Holders *holders, const char *state_path);

/* Sets the function that is called each time that a look-up has ended. */
void symbols_on_progress(Symbols *symbols, void (*progress)(void *context), void *context);

/* Starts look-ups for the used locations that have none yet, and returns a ticket for them. */
uint64_t symbols_request(Symbols *symbols, const Profile *profile);
bool symbols_are_ready(const Symbols *symbols, uint64_t ticket);

/* Whether a shortage has cost names that could have been had. symbols_expire() then starts afresh. */
bool symbols_have_gaps(const Symbols *symbols);

/* Gives the used locations the names that are known by now, and their modules the cause of any gaps. */
void symbols_attach(const Symbols *symbols, Profile *profile);

/* Call now and then, while no ticket is in use. Forgets everything once it is old or large. */
void symbols_expire(Symbols *symbols, double time);
