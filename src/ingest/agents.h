/* The tables of the processes that have an agent. Under systemd each is also kept in the descriptor store, so
 * that it outlasts a restart of the daemon. */
#pragma once

#include "base/error.h"
#include "ingest/departed.h"
#include "model/model.h"
#include "model/pool.h"
#include "runtime/trends.h"

/* FileDescriptorStoreMax= in the unit must be no less. */
enum {
    MAX_AGENTS = 1024,
    MAX_AGENTS_PER_USER = 512,
};

#define STORED_TABLE_PREFIX "table-"

typedef struct Agents Agents;

Agents *agents_new(Model *model, unsigned spare_descriptors, const char *procfs_path);

/* Leaves the tables in the descriptor store. */
void agents_free(Agents *agents);

/* Returns 0, after which the next agents_attach() cannot lack memory, or -ENOMEM. */
int agents_reserve(Agents *agents);

/* Takes over the memfd, also on failure. It replaces any table of its kind that the process had. */
int agents_attach(Agents *agents, Process *process, int fd, Error *error);

/* Takes on the table that the process's runtime has made for it, if there is a new one. */
void agents_take_feed(Agents *agents, Process *process);

/* Takes over the table of a process that is not in the model, which only --follow has a use for. */
void agents_keep_departed(Agents *agents, int fd, pid_t pid, uid_t uid);

/* Likewise for a table that comes back from the store under this name. Call after the first poll. */
void agents_restore(Agents *agents, const char *name, int fd);

/* Lets go at once of a table that the next poll would find abandoned. */
void agents_drop_abandoned(Agents *agents, const Process *process);

/* In each poll: reads every table's totals into the model, and lets go of those whose process is gone. */
void agents_poll(Agents *agents);

/* After each poll: publishes the errors that the runtimes have raised. */
void agents_publish_errors(Agents *agents);

/* Does so one last time when a process or its table goes. The context is the Agents. */
Subscriber agents_on_event;

/* Sums the tables of one process at once. `now` is since boot. Returns -ENOENT if there are none. */
int agents_profile(const Agents *agents, const Process *process, double now, Profile **ret);

/* The heap of a process whose only agent is the native one, as it was at its largest. */
int agents_peak_profile(const Agents *agents, const Process *process, Profile **ret);

/* The pointers hold until control returns to the event loop. */
typedef struct AgentTable {
    const TableFile *file;
    const HeapTrends *memory;
    const Process *process; /* NULL if it has just gone */
} AgentTable;

/* Returns false past the last. */
bool agents_table_at(const Agents *agents, size_t index, AgentTable *ret);

const Departed *agents_departed(const Agents *agents);

/* Returns NULL if the process has no such agent. The pointer holds until control returns to the event loop.
 */
const TableFile *agents_find(const Agents *agents, const Process *process, AgentKind kind);
