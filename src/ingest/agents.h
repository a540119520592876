/* The tables of the processes that have an agent. Under systemd each is also kept in the descriptor store, so
 * that it outlasts a restart of the daemon. */
#pragma once

#include "base/error.h"
#include "model/model.h"
#include "model/pool.h"
#include "model/profile.h"

/* FileDescriptorStoreMax= in the unit must be no less. */
enum {
    MAX_AGENTS = 1024,
    MAX_AGENTS_PER_USER = 512,
};

#define STORED_TABLE_PREFIX "table-"

typedef struct Agents Agents;

Agents *agents_new(Model *model, unsigned spare_descriptors);

/* Leaves the tables in the descriptor store. */
void agents_free(Agents *agents);

/* Takes over the memfd, also on failure. It replaces any table that the process had. */
int agents_attach(Agents *agents, Process *process, int fd, Error *error);

/* Likewise for a table that comes back from the store under this name. Call after the first poll. */
void agents_restore(Agents *agents, const char *name, int fd);

/* In each poll: reads every table's totals into the model, and lets go of those whose process is gone. */
void agents_poll(Agents *agents);

/* Sums the tables of one process, or of a group's members. `now` is since boot. Returns -ENOENT if there are
 * none. */
int agents_profile(const Agents *agents, const Subject *subject, double now, Profile **ret);

/* Both return -ENOENT if the process has no agent. */
int agents_get_control(const Agents *agents, const Process *process, TableControl *ret);
int agents_set_control(const Agents *agents, const Process *process, const TableControl *control);
