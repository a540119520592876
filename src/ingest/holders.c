#include "ingest/holders.h"

#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/file.h"
#include "model/host.h"
#include "procfs/scan.h"

/* A kill is counted before its victim exits, which takes a while for a large one. */
#define KILL_SECONDS 10

enum {
    MAX_HELD = 64, /* modules of one process; the table lists first those that allocated first */
    MAX_RETRIES = 3,
    INDEX_BITS = 8,
};

typedef struct Held {
    uint64_t key;
    Binary *binary; /* or NULL */
    bool is_unmapped;
} Held;

typedef struct Holder {
    Holders *holders;
    uint64_t serial; /* of the table */
    pid_t pid;
    uid_t uid;
    uint64_t seen_poll;
    double seen_time;
    sd_event_source *exit;

    /* As of the last time that its files were fetched. */
    uint32_t modules;
    bool has_alert;
    bool depends_on_alert;
    bool is_incomplete;
    uint8_t retries;
    unsigned fetches; /* that are under way */

    Held *held; /* one for each of those modules */
} Holder;

struct Holders {
    sd_event *event;
    Model *model;
    const Agents *agents;
    const char *procfs_path;
    Binaries *binaries;
    size_t max_descriptors;
    size_t watches;
    Hashmap holder_by_serial;
    uint64_t polls;
    double oom_kills;
    double kill_time;
};

static uint64_t key_of(const Module *module)
{
    return hash_bytes(module->path, strlen(module->path)) ^
           hash_bytes(module->build_id, strlen(module->build_id));
}

static void stop_watching(Holder *holder)
{
    holder->holders->watches -= holder->exit != NULL;
    holder->exit = sd_event_source_disable_unref(holder->exit);
}

static void holder_free(Holder *holder)
{
    stop_watching(holder);
    for (size_t i = 0; i < holder->modules; i++)
        binary_unref(holder->held[i].binary);
    free(holder->held);
    free(holder);
}

/* The model's count may be a poll old. */
static double read_oom_kills(const Holders *holders)
{
    CLEANUP(buffer_done) Buffer text = { 0 };
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/vmstat", holders->procfs_path);
    return file_read_all_at(AT_FDCWD, path, 64 << 10, &text) < 0
               ? NAN
               : scan_value(buffer_text(&text), "oom_kill ");
}

static void note_oom_kills(Holders *holders, double count)
{
    if (count > holders->oom_kills)
        holders->kill_time = clock_since_boot();
    holders->oom_kills = fmax(holders->oom_kills, count);
}

/* Whoever stopped the process may unmount its files next, and would not wait for our poll. */
static int on_process_exit(UNUSED sd_event_source *source, UNUSED int fd, UNUSED uint32_t events,
                           void *context)
{
    Holder *holder = context;

    stop_watching(holder);
    note_oom_kills(holder->holders, read_oom_kills(holder->holders));
    if (holder->has_alert || clock_since_boot() - holder->holders->kill_time < KILL_SECONDS)
        return 0;
    for (Held *held = holder->held; held < holder->held + holder->modules; held++)
        if (held->binary && held->binary->facts.busies_host_mount)
            held->binary = binary_unref(held->binary);
    return 0;
}

static bool watch_exit(Holder *holder)
{
    if (holder->exit)
        return true;

    CLEANUP(closep) int fd = (int)syscall(SYS_pidfd_open, holder->pid, 0);
    if (fd < 0 ||
        sd_event_add_io(holder->holders->event, &holder->exit, fd, EPOLLIN, on_process_exit, holder) < 0)
        return false;
    sd_event_source_set_io_fd_own(holder->exit, true);
    sd_event_source_set_priority(holder->exit, SD_EVENT_PRIORITY_IMPORTANT);
    (void)TAKE_FD(fd);
    holder->holders->watches++;
    return true;
}

/* So that one user cannot take them all. Shared files count for each process. */
static bool has_room(const Holders *holders, uid_t uid)
{
    size_t open = binaries_open_descriptors(holders->binaries) + holders->watches, users = 0;
    const Holder *holder;

    if (open <= holders->max_descriptors / 2 || open > holders->max_descriptors || uid == 0)
        return open <= holders->max_descriptors;
    HASHMAP_FOREACH (holder, &holders->holder_by_serial)
        for (size_t i = 0; holder->uid == uid && i < holder->modules; i++)
            users += holder->held[i].binary ? holder->held[i].binary->fd_count : 0;
    return users < holders->max_descriptors / 2;
}

static bool may_hold(Holder *holder, const Binary *binary)
{
    holder->depends_on_alert |= binary->facts.busies_other_mount;
    return (holder->has_alert || !binary->facts.busies_other_mount) &&
           (binary->references > 1 || has_room(holder->holders, holder->uid)) &&
           (!binary->facts.busies_host_mount || watch_exit(holder));
}

static void on_fetched(Binary *binary, int status, uint64_t tag, void *context)
{
    Holder *holder = hashmap_get(&((Holders *)context)->holder_by_serial, tag >> INDEX_BITS);

    if (!holder)
        return;
    Held *held = &holder->held[tag & ((1U << INDEX_BITS) - 1)];
    holder->fetches--;
    holder->is_incomplete |= status == -EAGAIN || error_is_shortage(status);

    /* A process that is being killed maps nothing any more, and that is when its files are needed. So what it
     * seems to have unloaded goes only if its program, which is asked for last, is still there. */
    if (!binary) {
        held->is_unmapped = status == -ENOENT || status == -EPERM;
        return;
    }
    Binary *kept = may_hold(holder, binary) ? binary_ref(binary) : NULL;
    binary_unref(held->binary);
    *held = (Held){ held->key, .binary = kept };
    for (size_t i = 1; held == holder->held && i < holder->modules; i++)
        if (holder->held[i].is_unmapped)
            holder->held[i].binary = binary_unref(holder->held[i].binary);
}

static void fetch_module(Holder *holder, const AgentTable *table, size_t index)
{
    char path[PATH_MAX];
    Module module;

    if (table_read_module(table->file, (uint32_t)index, &module, path) < 0) {
        holder->is_incomplete = true;
    } else if (path[0] == '/') {
        int r = binaries_fetch(holder->holders->binaries, process_identity(table->process), &module,
                               on_fetched, holder->serial << INDEX_BITS | index, holder->holders);

        holder->held[index].key = key_of(&module);
        holder->fetches += r == 0;
        holder->is_incomplete |= r < 0;
    }
}

static void update(Holder *holder, const AgentTable *table)
{
    uint32_t modules = MIN(table->memory->modules, MAX_HELD);
    bool has_alert = table->process->subject.alert != ALERT_NONE;
    bool changed = modules > holder->modules || (has_alert != holder->has_alert && holder->depends_on_alert);

    if (holder->fetches > 0)
        return;
    holder->has_alert = has_alert;
    if (!changed && !(holder->is_incomplete && holder->retries < MAX_RETRIES))
        return;
    if (modules > holder->modules) {
        Held *held = reallocarray(holder->held, modules, sizeof *held);

        if (!held)
            return;
        memset(held + holder->modules, 0, (modules - holder->modules) * sizeof *held);
        holder->held = held;
        holder->modules = modules;
    }
    holder->retries = changed ? 0 : holder->retries + 1;
    holder->is_incomplete = false;
    for (size_t i = holder->modules; i-- > 0;)
        fetch_module(holder, table, i);
}

static Holder *holder_of(Holders *holders, const TableFile *file)
{
    Holder *holder = hashmap_get(&holders->holder_by_serial, file->serial);

    if (holder || !(holder = malloc(sizeof *holder)))
        return holder;
    *holder = (Holder){ holders, file->serial, file->pid, .uid = file->uid };
    if (hashmap_put(&holders->holder_by_serial, file->serial, holder) == 0)
        return holder;
    free(holder);
    return NULL;
}

static Holder *find_unseen(const Holders *holders, double before)
{
    Holder *holder;

    HASHMAP_FOREACH (holder, &holders->holder_by_serial)
        if (holder->seen_poll != holders->polls && holder->seen_time < before)
            return holder;
    return NULL;
}

void holders_poll(Holders *holders, bool awaits_victims)
{
    double now = holders->model->time;
    size_t seen = 0;
    AgentTable table;
    Holder *holder;

    holders->polls++;
    note_oom_kills(holders, holders->model->host->events.oom_kills);
    for (size_t i = 0; agents_table_at(holders->agents, i, &table); i++)
        if (table.process && table.memory->modules > 0 && (holder = holder_of(holders, table.file))) {
            holder->seen_poll = holders->polls;
            holder->seen_time = now;
            seen++;
            update(holder, &table);
        }
    while (holders->holder_by_serial.count > seen &&
           (holder = find_unseen(holders, awaits_victims ? now - KILL_SECONDS : INFINITY))) {
        hashmap_remove(&holders->holder_by_serial, holder->serial);
        holder_free(holder);
    }
    binaries_poll(holders->binaries);
}

Binary *holders_find(const Holders *holders, const Module *module)
{
    uint64_t key = key_of(module);
    const Holder *holder;

    HASHMAP_FOREACH (holder, &holders->holder_by_serial)
        for (size_t i = 0; holder->pid == module->pid && holder->uid == module->uid && i < holder->modules;
             i++)
            if (holder->held[i].key == key && holder->held[i].binary)
                return binary_ref(holder->held[i].binary);
    return NULL;
}

int holders_fetch(Holders *holders, const Module *module, BinaryFetched *done, uint64_t tag, void *context)
{
    const Process *process = process_find(holders->model, module->pid);

    if (!process && !holders->model->settings->policies.keeps_exited_tables)
        return -ESRCH;
    return binaries_fetch(holders->binaries,
                          process ? process_identity(process) : (ProcIdentity){ .pid = module->pid }, module,
                          done, tag, context);
}

Holders *holders_new(sd_event *event, Model *model, const Agents *agents, const char *procfs_path,
                     unsigned spare_descriptors)
{
    CLEANUP(freep) Holders *holders = malloc(sizeof *holders);

    if (!holders)
        return NULL;
    *holders = (Holders){ event,
                          model,
                          agents,
                          procfs_path,
                          binaries_new(event, procfs_path, model->settings->policies.keeps_exited_tables),
                          spare_descriptors,
                          .oom_kills = NAN,
                          .kill_time = -INFINITY };
    return holders->binaries ? TAKE_POINTER(holders) : NULL;
}

void holders_free(Holders *holders)
{
    Holder *holder;

    if (!holders)
        return;
    HASHMAP_FOREACH (holder, &holders->holder_by_serial)
        holder_free(holder);
    hashmap_done(&holders->holder_by_serial);
    binaries_free(holders->binaries);
    free(holders);
}
