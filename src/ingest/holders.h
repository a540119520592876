/* Keeps the binaries in each table open, so that a process's frames can be named after it has been killed.
 *
 * An open file keeps its disk space and makes its mount busy. So files are held only for a live process, and
 * are fetched anew when its table names a new module, which lets go of those that it has unloaded. A library
 * on a mount of its own is held only while the process has an alert. A file on a mount that the host may want
 * to remove is closed as soon as the process exits, unless that may have been an OOM kill. */
#pragma once

#include "ingest/agents.h"
#include "ingest/binaries.h"

typedef struct Holders Holders;

/* Returns NULL for lack of memory or descriptors. */
Holders *holders_new(sd_event *event, Model *model, const Agents *agents, const char *procfs_path,
                     unsigned spare_descriptors);
void holders_free(Holders *holders);

/* In each poll, once the incidents have asked for their names. */
/* While the victim of a kill may yet be named, the files of those that have just gone are kept. */
void holders_poll(Holders *holders, bool awaits_victims);

/* Returns a new reference to what is held for the module's process, or NULL. */
Binary *holders_find(const Holders *holders, const Module *module);

/* Asks for the files as they are now. Returns what binaries_fetch() does, or -ESRCH. */
int holders_fetch(Holders *holders, const Module *module, BinaryFetched *done, uint64_t tag, void *context);
