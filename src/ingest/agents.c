#include "ingest/agents.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <systemd/sd-daemon.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "ingest/heap.h"
#include "ingest/table.h"
#include "model/group.h"

/* Most preloaded programs are gone by then, and need not trouble systemd. */
#define STORE_AFTER_SECONDS 2

/* Probing a table takes microseconds, but 0.15 s if its owner has unmapped it and pinned a page, which no
 * agent does. */
#define SLOW_PROBE_SECONDS 0.1
#define SHUN_SECONDS 60

enum {
    MAX_SHUNNED = 16
};

typedef struct Shunned {
    uid_t uid;
    double until;
} Shunned;

typedef struct Agent {
    uint64_t serial; /* of its process */
    uid_t uid;
    int fd;
    double attach_time;
    bool stored;
    char name[48]; /* in the descriptor store */
    HeapMemory memory;
} Agent;

struct Agents {
    Model *model;
    Agent *items[MAX_AGENTS];
    size_t count;
    size_t max_count;
    Shunned shunned[MAX_SHUNNED];
    size_t next_shunned;
};

Agents *agents_new(Model *model, unsigned spare_descriptors)
{
    Agents *agents = malloc(sizeof *agents);

    if (agents)
        *agents = (Agents){ .model = model, .max_count = MIN(spare_descriptors, MAX_AGENTS) };
    return agents;
}

static void store(Agent *agent)
{
    char message[96];

    if (agent->stored)
        return;
    snprintf(message, sizeof message, "FDSTORE=1\nFDPOLL=0\nFDNAME=%s", agent->name);
    agent->stored = sd_pid_notify_with_fds(0, false, message, &agent->fd, 1) >= 0;
}

/* Otherwise systemd would pin the table's memory. */
static void unstore(const char *name)
{
    sd_notifyf(false, "FDSTOREREMOVE=1\nFDNAME=%s", name);
}

static void agent_free(Agent *agent)
{
    heap_memory_done(&agent->memory);
    close(agent->fd);
    free(agent);
}

void agents_free(Agents *agents)
{
    for (size_t i = 0; agents && i < agents->count; i++) {
        store(agents->items[i]);
        agent_free(agents->items[i]);
    }
    free(agents);
}

static Process *process_of(const Agents *agents, const Agent *agent)
{
    return hashmap_get(&agents->model->by_serial, agent->serial);
}

static size_t index_of(const Agents *agents, const Process *process)
{
    size_t i = 0;

    while (i < agents->count && agents->items[i]->serial != process->subject.serial)
        i++;
    return i;
}

static void detach(Agents *agents, size_t index)
{
    Agent *agent = agents->items[index];
    Process *process = process_of(agents, agent);

    /* The program that had them has been replaced. */
    while (process && process->pools)
        pool_free(agents->model, process->pools);
    if (process)
        process->agent = NULL;
    if (agent->stored)
        unstore(agent->name);
    agent_free(agent);
    agents->items[index] = agents->items[--agents->count];
}

static void name_table(const Process *process, char *name, size_t size)
{
    snprintf(name, size, STORED_TABLE_PREFIX "%d-%" PRIu64, process->pid, process->start_ticks);
}

/* A user whose table holds up the loop loses all their tables for a while. It must be slow twice, so that a
 * host that stalls us is not mistaken for that. */
static bool is_usable(Agents *agents, uid_t uid, int fd)
{
    for (size_t i = 0; i < MAX_SHUNNED; i++)
        if (agents->shunned[i].uid == uid && agents->model->time < agents->shunned[i].until)
            return false;
    for (int tries = 0; tries < 2; tries++) {
        double start = clock_seconds(CLOCK_MONOTONIC);

        if (table_is_abandoned(fd))
            return false;
        if (uid == 0 || clock_seconds(CLOCK_MONOTONIC) - start < SLOW_PROBE_SECONDS)
            return true;
    }
    log_warning("a table of user %u holds up the daemon, so that user's agents are ignored for a minute",
                uid);
    agents->shunned[agents->next_shunned++ % MAX_SHUNNED] =
        (Shunned){ uid, agents->model->time + SHUN_SECONDS };
    return false;
}

static bool has_room(Agents *agents, uid_t uid)
{
    size_t users = 0;

    for (size_t i = agents->count; i > 0; i--)
        if (!process_of(agents, agents->items[i - 1]))
            detach(agents, i - 1);
        else
            users += agents->items[i - 1]->uid == uid;
    return agents->count < agents->max_count && users < MAX_AGENTS_PER_USER;
}

int agents_attach(Agents *agents, Process *process, int given_fd, Error *error)
{
    CLEANUP(closep) int fd = given_fd;
    size_t index = index_of(agents, process);
    int r = table_check(fd, error);

    /* A child may greet us and then exec before we read its greeting. */
    if (r < 0 || !is_usable(agents, process->status.uid, fd))
        return r < 0 ? r : error_set(error, -ESRCH, "The table is no longer mapped.");
    if (index < agents->count)
        detach(agents, index);
    if (!has_room(agents, process->status.uid)) {
        agents->model->health.bound_hits[BOUND_AGENTS]++;
        return error_set(error, -EDQUOT, "There are too many agents.");
    }

    Agent *agent = malloc(sizeof *agent);
    if (!agent)
        return error_set(error, -ENOMEM, "The daemon is out of memory.");
    *agent = (Agent){ process->subject.serial, process->status.uid, TAKE_FD(fd),
                      .attach_time = agents->model->time };
    name_table(process, agent->name, sizeof agent->name);
    agents->items[agents->count++] = agent;
    process->agent = "native";
    return 0;
}

void agents_restore(Agents *agents, const char *name, int fd)
{
    Process *process =
        process_find(agents->model, (pid_t)strtol(name + strlen(STORED_TABLE_PREFIX), NULL, 10));
    char expected[sizeof((Agent *)NULL)->name] = "";
    Error error;

    if (process)
        name_table(process, expected, sizeof expected);
    if (!process || !streq(name, expected)) {
        close(fd);
        unstore(name);
    } else if (agents_attach(agents, process, fd, &error) < 0) {
        unstore(name);
    } else {
        agents->items[agents->count - 1]->stored = true;
    }
}

/* The second reading shows whether a slot changed during the first. */
static void report_pools(Model *model, Process *process, int fd, const TableHeader *header)
{
    TableHeader again;

    if (header->pools[0].sequence == 0 || table_read_header(fd, &again) < 0)
        return;
    for (int i = 0; i < TABLE_MAX_POOLS; i++) {
        TablePool *slot = &again.pools[i];
        char name[POOL_NAME_SIZE];

        if (slot->sequence == 0 || slot->sequence % 2 != 0 ||
            memcmp(slot, &header->pools[i], sizeof *slot) != 0)
            continue;
        slot->name[sizeof slot->name - 1] = '\0';
        text_make_valid(name, sizeof name, slot->name);
        if (name[0] && !streq(name, NATIVE_HEAP_POOL))
            pool_report(model, process, name,
                        &(PoolReport){ (double)slot->used_bytes, NAN, NAN,
                                       slot->limit_bytes > 0 ? (double)slot->limit_bytes : NAN });
    }
}

/* While sampling is off, new allocations are not seen, and the figure would be wrong. */
static void report_heap(Model *model, Process *process, const TableHeader *header)
{
    PoolReport report = { 0, NAN, NAN, NAN };
    Pool *pool = pool_find(process, NATIVE_HEAP_POOL);

    for (int i = 0; i < TABLE_SIZE_CLASSES; i++)
        report.used_bytes += table_live_bytes(&header->size_classes[i]);
    if (header->control.enabled)
        pool_report(model, process, NATIVE_HEAP_POOL, &report);
    else if (pool)
        pool_free(model, pool);
}

void agents_poll(Agents *agents)
{
    Model *model = agents->model;

    for (size_t i = agents->count; i > 0; i--) {
        Agent *agent = agents->items[i - 1];
        Process *process = process_of(agents, agent);
        TableHeader header;

        if (!process || !is_usable(agents, agent->uid, agent->fd)) {
            detach(agents, i - 1);
            continue;
        }
        if (model->time - agent->attach_time >= STORE_AFTER_SECONDS)
            store(agent);
        if (table_read_header(agent->fd, &header) < 0)
            continue;
        heap_memory_sample(&agent->memory, &model->settings->averages, model->time, agent->fd, &header);
        report_heap(model, process, &header);
        report_pools(model, process, agent->fd, &header);
    }
    model->health.agents = (unsigned)agents->count;
}

int agents_profile(const Agents *agents, const Subject *subject, double now, Profile **ret)
{
    CLEANUP(profile_freep) Profile *profile = profile_new();
    const Model *model = agents->model;

    if (!profile)
        return -ENOMEM;
    profile->unix_time = model->boot_unix_time + now;
    for (size_t i = 0; i < agents->count && !profile->truncated; i++) {
        const Agent *agent = agents->items[i];
        const Process *process = process_of(agents, agent);

        if (!process || (&process->subject != subject && (const Subject *)process->group != subject))
            continue;
        profile->truncated = profile->nodes_read >= PROFILE_MAX_NODES;
        int r = profile->truncated ? 0
                                   : heap_add_to_profile(&agent->memory, &model->settings->averages, now,
                                                         agent->fd, process->pid, agent->uid, profile);
        if (r < 0)
            return r;
    }
    if (profile->processes == 0)
        return -ENOENT;
    *ret = TAKE_POINTER(profile);
    return 0;
}

int agents_get_control(const Agents *agents, const Process *process, TableControl *ret)
{
    size_t index = index_of(agents, process);
    TableHeader header;

    if (index == agents->count)
        return -ENOENT;
    int r = table_read_header(agents->items[index]->fd, &header);
    if (r == 0)
        *ret = header.control;
    return r;
}

int agents_set_control(const Agents *agents, const Process *process, const TableControl *control)
{
    size_t index = index_of(agents, process);

    return index < agents->count ? table_write_control(agents->items[index]->fd, control) : -ENOENT;
}
