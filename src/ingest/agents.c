#include "ingest/agents.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/notify.h"
#include "ingest/weigher.h"
#include "runtime/feed.h"
#include "runtime/info.h"
#include "runtime/runtimes.h"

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
    TableFile file;
    double attach_time;
    bool stored;
    char name[48]; /* in the descriptor store */
    HeapTrends memory;
    Weighing weighing;
} Agent;

struct Agents {
    Model *model;
    Agent *items[MAX_AGENTS];
    size_t count;
    size_t max_count;
    Agent *spare;
    Shunned shunned[MAX_SHUNNED];
    size_t next_shunned;
    Departed departed;
    uint64_t last_serial; /* of a table */
    Weigher *weigher;
    size_t next_weighed;
};

Agents *agents_new(Model *model, unsigned spare_descriptors, const char *procfs_path)
{
    CLEANUP(freep) Agents *agents = malloc(sizeof *agents);

    if (!agents)
        return NULL;
    *agents = (Agents){ .model = model,
                        .max_count = MIN(spare_descriptors, MAX_AGENTS),
                        .weigher = weigher_new(procfs_path) };
    return agents->weigher ? TAKE_POINTER(agents) : NULL;
}

static bool is_feed(AgentKind kind)
{
    return runtimes[kind]->fixed_sampling;
}

/* A feed ends with its daemon, and the next makes its own. */
static void store(Agent *agent)
{
    char message[96];

    if (agent->stored || is_feed(agent->file.kind))
        return;
    snprintf(message, sizeof message, "FDSTORE=1\nFDPOLL=0\nFDNAME=%s", agent->name);
    agent->stored = notify_send_descriptor(message, agent->file.fd) == 0;
}

/* Otherwise systemd would pin the table's memory. */
static void unstore(const char *name)
{
    notify_send("FDSTOREREMOVE=1\nFDNAME=%s", name);
}

static void agent_free(Agent *agent)
{
    heap_trends_done(&agent->memory);
    closep(&agent->file.fd);
    free(agent);
}

void agents_free(Agents *agents)
{
    for (size_t i = 0; agents && i < agents->count; i++) {
        heap_trends_save(&agents->items[i]->memory, &agents->items[i]->file);
        store(agents->items[i]);
        agent_free(agents->items[i]);
    }
    if (agents) {
        weigher_free(agents->weigher);
        departed_done(&agents->departed);
        free(agents->spare);
    }
    free(agents);
}

void agents_keep_departed(Agents *agents, int fd, pid_t pid, uid_t uid)
{
    Error error;
    TableFile file;

    if (agents->model->settings->policies.keeps_exited_tables && table_check(fd, &file, &error) == 0)
        departed_keep(&agents->departed,
                      (TableFile){ fd, file.kind, file.has_names, pid, uid, ++agents->last_serial });
    else
        close(fd);
}

static Process *process_of(const Agents *agents, const Agent *agent)
{
    return hashmap_get(&agents->model->by_serial, agent->serial);
}

static size_t index_of(const Agents *agents, const Process *process, AgentKind kind)
{
    size_t i = 0;

    while (i < agents->count &&
           (agents->items[i]->serial != process->subject.serial || agents->items[i]->file.kind != kind))
        i++;
    return i;
}

/* For counting a process with two agents once. */
static bool is_first(const Process *process, const Agent *agent)
{
    return (process->agents & ((1U << agent->file.kind) - 1)) == 0;
}

static void detach(Agents *agents, size_t index)
{
    Agent *agent = agents->items[index];
    Process *process = process_of(agents, agent);

    if (process) {
        events_publish(&agents->model->events, &(Event){ EVENT_TABLE_RELEASED, .serial = agent->serial });
        if (runtimes[agent->file.kind]->release_table)
            runtimes[agent->file.kind]->release_table(agents->model, process);
        process->threads_searched = 0;
        process->tables_sought = false;
        process->agents &= ~(1U << agent->file.kind);
    }
    if (agent->stored)
        unstore(agent->name);
    agents_keep_departed(agents, TAKE_FD(agent->file.fd), agent->file.pid, agent->file.uid);
    agent_free(agent);
    agents->items[index] = agents->items[--agents->count];
}

static void name_table(const Process *process, AgentKind kind, char *name, size_t size)
{
    snprintf(name, size, STORED_TABLE_PREFIX "%d-%" PRIu64 "%s%s", process->pid, process->start_ticks,
             kind > 0 ? "-" : "", kind > 0 ? runtime_infos[kind]->name : "");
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

        if (table_is_abandoned(fd) || annex_read(fd).flags & ANNEX_DETACHED)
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
            users += agents->items[i - 1]->file.uid == uid;
    return agents->count < agents->max_count && users < MAX_AGENTS_PER_USER;
}

static bool is_same_file(int a, int b)
{
    struct stat first, second;

    return fstat(a, &first) == 0 && fstat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

/* Whose limits and rights apply. The process may have become a set-user-ID program since, and root's may
 * have stepped down. */
static uid_t user_of(int fd, const Process *process)
{
    struct stat status;

    return fstat(fd, &status) == 0 && status.st_uid != 0 ? status.st_uid : process->status.uid;
}

int agents_reserve(Agents *agents)
{
    if (!agents->spare)
        agents->spare = malloc(sizeof(Agent));
    return agents->spare ? 0 : -ENOMEM;
}

static int attach(Agents *agents, Process *process, int given_fd, bool from_feed, Error *error)
{
    CLEANUP(closep) int fd = given_fd;
    uid_t uid = from_feed ? process->status.uid : user_of(fd, process);
    TableFile file;
    int r = table_check(fd, &file, error);

    if (r < 0)
        return r;
    if (is_feed(file.kind) != from_feed)
        return error_set(error, -EINVAL, "That kind of agent passes no table.");
    /* A child may greet us and then exec or exit before we read its greeting. */
    if (!is_usable(agents, uid, fd)) {
        agents_keep_departed(agents, TAKE_FD(fd), process->pid, uid);
        return error_set(error, -ESRCH, "The table is no longer mapped.");
    }

    /* An agent may greet each new daemon, which may have its table from the store already. */
    AgentKind kind = file.kind;
    size_t index = index_of(agents, process, kind);
    if (index < agents->count && is_same_file(fd, agents->items[index]->file.fd))
        return 0;
    if (index < agents->count && runtimes[kind]->second_agent &&
        is_usable(agents, uid, agents->items[index]->file.fd))
        return error_set(error, -EEXIST, "%s", runtimes[kind]->second_agent);
    if (index < agents->count)
        detach(agents, index);
    if (!has_room(agents, uid)) {
        agents->model->health.bound_hits[BOUND_AGENTS]++;
        return error_set(error, -EDQUOT, "There are too many agents.");
    }

    if (agents_reserve(agents) < 0)
        return error_set(error, -ENOMEM, "The daemon is out of memory.");
    Agent *agent = TAKE_POINTER(agents->spare);
    *agent = (Agent){ process->subject.serial,
                      { TAKE_FD(fd), kind, file.has_names, process->pid, uid, ++agents->last_serial },
                      .attach_time = agents->model->time };
    name_table(process, kind, agent->name, sizeof agent->name);
    heap_trends_restore(&agent->memory, &agent->file, clock_since_boot());
    agents->items[agents->count++] = agent;
    process->agents |= 1U << kind;
    return 0;
}

int agents_attach(Agents *agents, Process *process, int fd, Error *error)
{
    return attach(agents, process, fd, false, error);
}

void agents_take_feed(Agents *agents, Process *process)
{
    int fd = process->runtime ? feed_take_table(process->runtime->feed) : -1;
    Error error;

    if (fd >= 0 && attach(agents, process, fd, true, &error) < 0)
        feed_drop(process->runtime);
}

void agents_drop_abandoned(Agents *agents, const Process *process)
{
    for (AgentKind kind = 0; kind < AGENT_KINDS; kind++) {
        size_t index = index_of(agents, process, kind);

        if (index < agents->count &&
            !is_usable(agents, agents->items[index]->file.uid, agents->items[index]->file.fd))
            detach(agents, index);
    }
}

void agents_restore(Agents *agents, const char *name, int fd)
{
    Process *process =
        process_find(agents->model, (pid_t)strtol(name + strlen(STORED_TABLE_PREFIX), NULL, 10));
    char expected[sizeof((Agent *)NULL)->name] = "";
    Error error;
    TableFile file = { 0 };

    if (process && table_check(fd, &file, &error) == 0)
        name_table(process, file.kind, expected, sizeof expected);
    if (!process || !streq(name, expected)) {
        close(fd);
        unstore(name);
    } else if (agents_attach(agents, process, fd, &error) < 0) {
        unstore(name);
    } else {
        agents->items[index_of(agents, process, file.kind)]->stored = true;
    }
}

static void read_agent(Model *model, Agent *agent, Process *process)
{
    TableHeader header;

    if (table_read_header(agent->file.fd, &header) < 0)
        return;
    if (runtimes[agent->file.kind]->read_table)
        runtimes[agent->file.kind]->read_table(model, process, agent->file.fd, &header);
    heap_trends_sample(&agent->memory, &model->settings->averages, model->time, process, &agent->file,
                       &header);
    if (agent->file.kind == AGENT_NATIVE)
        process->has_unsampled_heap = agent->memory.came_late;
}

/* A runtime that runs out of memory may die before the next poll. */
void agents_on_event(const Event *event, void *context)
{
    Agents *agents = context;
    Process *process = event->kind == EVENT_PROCESS_EXITED || event->kind == EVENT_TABLE_RELEASED
                           ? hashmap_get(&agents->model->by_serial, event->serial)
                           : NULL;

    for (AgentKind kind = 0; process && kind < AGENT_KINDS; kind++)
        if (process->agents & 1U << kind && (runtimes[kind]->publish_errors || process->mapped)) {
            read_agent(agents->model, agents->items[index_of(agents, process, kind)], process);
            if (runtimes[kind]->publish_errors)
                runtimes[kind]->publish_errors(agents->model, process);
        }
}

void agents_publish_errors(Agents *agents)
{
    for (size_t i = 0; i < agents->count; i++) {
        const Runtime *runtime = runtimes[agents->items[i]->file.kind];
        Process *process = process_of(agents, agents->items[i]);

        if (process && runtime->publish_errors)
            runtime->publish_errors(agents->model, process);
    }
}

static void weigh_mappings(Agents *agents)
{
    weigher_begin_poll(agents->weigher, agents->model->time);
    for (size_t i = 0; i < agents->count; i++, agents->next_weighed++) {
        Agent *agent = agents->items[agents->next_weighed % agents->count];
        const Process *process = process_of(agents, agent);

        if (process && !weigher_offer(agents->weigher, &agent->weighing, process, &agent->file))
            break;
    }
    weigher_end_offers(agents->weigher);
}

void agents_poll(Agents *agents)
{
    Model *model = agents->model;
    const RuntimeState *state;

    HASHMAP_FOREACH (state, &model->runtime_by_serial)
        agents_take_feed(agents, state->process);
    weigh_mappings(agents);
    model->health.agents = 0;
    for (size_t i = agents->count; i > 0; i--) {
        Agent *agent = agents->items[i - 1];
        Process *process = process_of(agents, agent);

        if (!process || !is_usable(agents, agent->file.uid, agent->file.fd)) {
            detach(agents, i - 1);
            continue;
        }
        if (model->time - agent->attach_time >= STORE_AFTER_SECONDS)
            store(agent);
        read_agent(model, agent, process);
        model->health.agents += is_first(process, agent);
    }
}

int agents_profile(const Agents *agents, const Process *process, double now, Profile **ret)
{
    CLEANUP(profile_freep) Profile *profile = profile_new();
    const Model *model = agents->model;
    int r = -ENOENT;

    if (!profile)
        return -ENOMEM;
    for (size_t i = 0; i < agents->count; i++) {
        const Agent *agent = agents->items[i];

        if (agent->serial == process->subject.serial &&
            (r = heap_trends_add_to_profile(&agent->memory, &model->settings->averages, now, &agent->file,
                                            profile)) < 0)
            break;
    }
    if (r < 0)
        return r;
    profile->unix_time = model->boot_unix_time + now;
    profile->processes = 1;
    for (AgentKind kind = 0; kind < AGENT_KINDS && !profile->problem; kind++)
        if (process->agents & 1U << kind)
            profile->problem = runtime_problem(kind, process);
    *ret = TAKE_POINTER(profile);
    return 0;
}

int agents_peak_profile(const Agents *agents, const Process *process, Profile **ret)
{
    size_t index = index_of(agents, process, AGENT_NATIVE);

    if (process->agents != 1U << AGENT_NATIVE || index == agents->count)
        return -ENOENT;

    CLEANUP(profile_freep) Profile *profile = profile_new();
    int r = profile ? table_add_peak_to_profile(&agents->items[index]->file, profile) : -ENOMEM;
    if (r < 0)
        return r;
    profile->unix_time = agents->model->boot_unix_time + agents->model->time;
    profile->processes = 1;
    *ret = TAKE_POINTER(profile);
    return 0;
}

bool agents_table_at(const Agents *agents, size_t index, AgentTable *ret)
{
    if (index >= agents->count)
        return false;

    const Agent *agent = agents->items[index];
    *ret = (AgentTable){ &agent->file, &agent->memory, process_of(agents, agent) };
    return true;
}

const Departed *agents_departed(const Agents *agents)
{
    return &agents->departed;
}

const TableFile *agents_find(const Agents *agents, const Process *process, AgentKind kind)
{
    size_t index = index_of(agents, process, kind);

    return index < agents->count ? &agents->items[index]->file : NULL;
}
