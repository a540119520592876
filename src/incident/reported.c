#include "incident/reported.h"

#include "base/clock.h"
#include "base/text.h"
#include "incident/victim.h"
#include "model/host.h"
#include "procfs/fate.h"

enum {
    MAX_HELD = 64
};

/* From a kill until its report is surely in the log, and until we stop waiting for a helper that hangs. */
#define REPORT_SECONDS 2
#define PATIENCE_SECONDS 40

/* Counts and reports come in either order, so after kills in two cgroups a count places neither. */
#define MIXED_SECONDS 10

/* systemd-oomd goes by a 10-second average of stalls, of far more than this share of the time. */
#define STALL_SHARE 0.002
#define STRAIN_SECONDS 30

/* An exit on a host with room to spare is hardly a kill, and only leads to a look now and then. */
#define NOTABLE_BYTES (4 * MIB)
#define NOTABLE_PAUSE_SECONDS 60

/* Only the kubelet's log tells an eviction from any other end of a pod. So that a busy pod does not have it
 * read at every poll, an exit is suspect only after this long a life, and with this share of its container.
 */
#define POD_SUSPECT_SECONDS 10
#define POD_SUSPECT_SHARE (1.0 / 16)

typedef struct Held {
    IncidentSummary *summary;
    Snapshot snapshot;
    double time; /* since boot */
    double swap_bytes;
    unsigned guessed; /* how many kills it is the guess for */
    uint64_t counted; /* as of then */
} Held;

struct Reported {
    IncidentCapture *capture;
    Model *model;
    int procfs_fd;
    KillLogs *logs; /* may be NULL */
    bool started;
    double start_time; /* like the other times, since boot */

    /* The kernel's kills since the start, and those of them that are on record. */
    uint64_t counted;
    uint64_t recorded;
    double count_time;
    double report_time;
    uint64_t cgroup_serial;   /* where the latest was counted, or 0 */
    double other_cgroup_time; /* when one was last counted anywhere else */

    double stall_seconds;
    double poll_time;
    double strain_time;  /* when systemd-oomd or earlyoom last had a reason to kill */
    double journal_time; /* when the journal is next worth a look, or INFINITY */

    Held *held[MAX_HELD]; /* oldest first */
    size_t held_count;
};

static Held *remove_held(Reported *reported, size_t index)
{
    Held *held = reported->held[index];

    memmove(reported->held + index, reported->held + index + 1,
            (--reported->held_count - index) * sizeof(Held *));
    return held;
}

static void held_free(Held *held)
{
    free(held->summary);
    snapshot_done(&held->snapshot);
    free(held);
}

DEFINE_CLEANUP(Held *, held_free)

static Held *held_new(Reported *reported, const Cause *cause)
{
    CLEANUP(held_freep) Held *held = calloc(1, sizeof *held);
    IncidentSummary summary = evidence_summarize(cause);

    if (!held || !(held->summary = incident_summary_copy(&summary))) {
        reported->model->health.bound_hits[BOUND_MEMORY]++;
        return NULL;
    }
    capture_take(reported->capture, cause, &held->snapshot);
    held->time = clock_since_boot();
    held->swap_bytes = cause->process ? fmax(cause->process->status.swap_bytes, 0) : 0;
    return TAKE_POINTER(held);
}

static bool is_owed(const Reported *reported, const Held *held)
{
    return held->guessed > 0 && held->counted > reported->recorded;
}

/* Records it if it is the guess for kills that have had no report. */
static void release_held(Reported *reported, size_t index)
{
    CLEANUP(held_freep) Held *held = remove_held(reported, index);

    if (!is_owed(reported, held))
        return;
    unsigned count = (unsigned)MIN(held->guessed, held->counted - reported->recorded);
    reported->recorded += count;
    kill_logs_skip_until(reported->logs, held->summary->time);
    capture_record_taken(reported->capture, held->summary, count, &held->snapshot);
}

/* Returns `held_count` if there is none. */
static size_t find_held(const Reported *reported, pid_t pid)
{
    size_t i = 0;

    while (i < reported->held_count && (pid == 0 || reported->held[i]->summary->pid != pid))
        i++;
    return i;
}

/* The smallest process gives way to a larger one, and failing that the oldest guess to a new one. */
static bool make_room(Reported *reported, double bytes)
{
    size_t loss = isinf(bytes) ? 0 : MAX_HELD;

    if (reported->held_count < MAX_HELD)
        return true;
    for (size_t i = 0; i < MAX_HELD; i++)
        if (!is_owed(reported, reported->held[i]) &&
            fmax(reported->held[i]->summary->consumption_bytes, 0) < bytes) {
            bytes = fmax(reported->held[i]->summary->consumption_bytes, 0);
            loss = i;
        }
    if (loss < MAX_HELD)
        release_held(reported, loss);
    return loss < MAX_HELD;
}

static Cause cause_of_death(const Reported *reported, const Process *process)
{
    Cause cause = cause_about(INCIDENT_OOM_KILL, VICTIM_CONFIRMED, process);

    victim_find_limit(reported->model, &cause, true, clock_since_boot());
    return cause;
}

/* A pod's sandbox has no container's name, and is never the one to blame. */
static bool is_in_evicted_pod(const KillReport *report, PodNames names)
{
    return names.container_name && names.container_name[0] && streq(names.pod_name, report->pod_name) &&
           streq(names.pod_namespace, report->pod_namespace);
}

/* systemd-oomd names only a cgroup and the kubelet only a pod, whose largest process stands for it. */
static bool is_named(const KillReport *report, const char *path, pid_t pid, const char *cgroup,
                     PodNames names, double start_unix_time)
{
    if (report->killer == KILLER_KUBELET)
        return start_unix_time <= report->unix_time && is_in_evicted_pod(report, names);
    return start_unix_time <= report->unix_time &&
           (report->pid != 0 ? pid == report->pid : path[0] && path_below(cgroup, path));
}

/* Returns the evidence on the victim, from what is held or else from the model, or NULL. */
static Held *take_victim(Reported *reported, const KillReport *report, const char *path)
{
    Model *model = reported->model;
    size_t found = MAX_HELD;
    Process *process, *dying = NULL;
    double most = -1;

    for (size_t i = 0; i < reported->held_count; i++) {
        const IncidentSummary *summary = reported->held[i]->summary;

        if (is_named(report, path, summary->pid, summary->cgroup, summary->names,
                     summary->time - fmax(summary->age_seconds, 0)) &&
            summary->time > report->unix_time - PATIENCE_SECONDS &&
            fmax(summary->consumption_bytes, 0) > most) {
            most = fmax(summary->consumption_bytes, 0);
            found = i;
        }
    }
    SUBJECT_FOREACH (process, model, SUBJECT_PROCESS)
        if (is_named(report, path, process->pid, process_cgroup_path(process),
                     placement_names(process->placement), model->boot_unix_time + process->start_time) &&
            (report->pid != 0 ? found == MAX_HELD
                              : process_consumption(process) > most &&
                                    (report->killer == KILLER_KUBELET ||
                                     proc_fate(reported->procfs_fd, process->pid, process->start_ticks,
                                               NULL) != FATE_SPARED))) {
            most = process_consumption(process);
            dying = process;
        }
    if (!dying)
        return found < MAX_HELD ? remove_held(reported, found) : NULL;

    Cause cause = cause_of_death(reported, dying);
    dying->blamed = true;
    return held_new(reported, &cause);
}

/* For a victim that no poll saw. Where the kernel has left out its cgroup, the counters may have shown it. */
static Held *describe_place(Reported *reported, const KillReport *report, const char *path, bool is_past)
{
    Model *model = reported->model;
    Cause cause = cause_about(INCIDENT_OOM_KILL, VICTIM_UNKNOWN, NULL);

    cause.is_past = is_past;
    if (!is_past && path[0])
        cause.cgroup = cgroup_find(model, path);
    else if (!is_past && report->killer == KILLER_KERNEL && !reported_has_all(reported) &&
             clock_since_boot() - reported->other_cgroup_time > MIXED_SECONDS)
        cause.cgroup = hashmap_get(&model->by_serial, reported->cgroup_serial);
    if (!is_past)
        victim_find_limit(model, &cause, cause.cgroup, clock_since_boot());
    return held_new(reported, &cause);
}

static void take_limit(const Host *host, const KillReport *report, const char *limit_path,
                       IncidentSummary *event)
{
    if (report->for_host) {
        event->limit_kind = limit_kind_name(LIMIT_HOST);
        event->limit_cgroup = NULL;
        event->limit_bytes = report->killer == KILLER_EARLYOOM
                                 ? host->earlyoom.kills ? host_headroom(host, INFINITY).limit_bytes : NAN
                                 : host->memory.total_bytes + host->memory.swap_total_bytes;
    } else if (report->killer == KILLER_KERNEL && (limit_path[0] || !event->limit_cgroup[0])) {
        event->limit_kind = limit_kind_name(LIMIT_CGROUP);
        event->limit_cgroup = limit_path;
        event->limit_bytes = report->limit_bytes;
    } else if (!event->limit_cgroup[0] || report->killer == KILLER_KUBELET) {
        /* systemd-oomd kills for stalls, however much the host has left. The kubelet does not log its
         * threshold. */
        event->limit_kind = event->limit_cgroup = NULL;
        event->limit_bytes = NAN;
    }
}

static void record_report(Reported *reported, const KillReport *report, bool is_past)
{
    char comm[3 * COMM_SIZE], path[CGROUP_PATH_MAX], limit_path[CGROUP_PATH_MAX];
    Workload workload;

    text_make_valid(comm, sizeof comm, report->comm);
    text_make_printable(path, sizeof path, report->cgroup);
    text_make_printable(limit_path, sizeof limit_path, report->limit_cgroup);

    CLEANUP(held_freep)
    Held *held = take_victim(reported, report, path) ?: describe_place(reported, report, path, is_past);
    if (!held)
        return;

    IncidentSummary event = *held->summary;
    event.killer = killer_names[report->killer];
    event.time = report->unix_time;
    if (report->pid != 0) {
        event.pid = report->pid;
        if (!streq(event.comm, comm))
            event.comm = event.program = comm;
        event.group = group_name_without_rules(reported->model, event.program) ?: event.group;
    }
    event.certainty = event.pid != 0 ? VICTIM_CONFIRMED : VICTIM_UNKNOWN;
    if (!isnan(report->bytes))
        event.consumption_bytes = report->bytes + held->swap_bytes;
    if (path[0] && !path_below(event.cgroup, path)) {
        workload_from_path(path, &workload);
        event.cgroup = path;
        event.unit = workload.unit;
        event.container_id = workload.container_id;
        event.pod_uid = workload.pod_uid;
        event.names = container_logs_find(&reported->model->container_logs, &workload);
    }
    if (report->killer == KILLER_KUBELET)
        event.names = (PodNames){ report->pod_namespace, report->pod_name, event.names.container_name };
    take_limit(reported->model->host, report, limit_path, &event);
    capture_record_taken(reported->capture, &event, 1, &held->snapshot);
}

static void on_report(const KillReport *report, void *context)
{
    Reported *reported = context;
    double now = clock_since_boot(), time = report->unix_time - clock_boot_unix_time();

    if (!report->repeated)
        record_report(reported, report, time < reported->start_time || time < now - PATIENCE_SECONDS);
    if (report->killer == KILLER_KERNEL && time >= reported->start_time) {
        reported->recorded++;
        reported->report_time = now;
    }
}

static bool other_killer_runs(const Host *host)
{
    return host->oomd_runs || host->earlyoom.kills;
}

static bool journal_matters(const Model *model)
{
    return other_killer_runs(model->host) || model->pod_placements_made > 0;
}

static void release_older(Reported *reported, double time, bool guesses, bool others)
{
    for (size_t i = 0; i < reported->held_count;)
        if (reported->held[i]->time < time && (is_owed(reported, reported->held[i]) ? guesses : others))
            release_held(reported, i);
        else
            i++;
}

static void on_answer(KillLog log, int error, double asked_time, void *context)
{
    Reported *reported = context;
    bool is_last = journal_matters(reported->model) ? log == LOG_OF_JOURNAL : log == LOG_OF_KERNEL;

    if (error == -EAGAIN)
        return; /* it is asked again */
    if (log == LOG_OF_KERNEL) {
        reported->model->host->kill_log_readable = error >= 0;
        release_older(reported, error < 0 ? INFINITY : asked_time - REPORT_SECONDS, true, false);
    }
    /* The kubelet names the pod only when all of it has ended. */
    if (log == LOG_OF_JOURNAL && error >= 0 && kill_logs_show_eviction(reported->logs))
        reported->journal_time = fmin(reported->journal_time, asked_time + REPORT_SECONDS);
    else if (is_last)
        release_older(reported, asked_time - REPORT_SECONDS, false, true);
}

Reported *reported_new(IncidentCapture *capture, sd_event *loop, const Store *store, int procfs_fd)
{
    CLEANUP(freep) Reported *reported = malloc(sizeof *reported);

    if (!reported)
        return NULL;
    *reported = (Reported){ capture,
                            capture->model,
                            procfs_fd,
                            .start_time = clock_since_boot(),
                            .stall_seconds = NAN,
                            .strain_time = -INFINITY,
                            .journal_time = INFINITY };
    if (!capture->model->settings->policies.skips_incidents && procfs_is_of_host(procfs_fd) &&
        !(reported->logs =
              kill_logs_new(loop, store, procfs_fd, &(KillLogEvents){ on_report, on_answer, reported })))
        return NULL;
    reported->model->host->kill_log_readable = reported->logs;
    return TAKE_POINTER(reported);
}

void reported_free(Reported *reported)
{
    if (!reported)
        return;
    if (reported->held_count > 0) {
        kill_logs_ask(reported->logs, LOG_OF_KERNEL);
        kill_logs_ask(reported->logs, LOG_OF_JOURNAL);
        kill_logs_wait(reported->logs);
    }
    release_older(reported, INFINITY, true, true);
    kill_logs_free(reported->logs);
    free(reported);
}

bool reported_has_all(const Reported *reported)
{
    return reported->model->host->kill_log_readable && reported->recorded >= reported->counted;
}

bool reported_is_waiting(const Reported *reported)
{
    return reported->held_count > 0;
}

void reported_note_count(Reported *reported, unsigned count, const Cgroup *cgroup)
{
    uint64_t serial = cgroup ? cgroup->subject.serial : 0;
    double now = clock_since_boot();

    if (!reported->logs)
        return;
    /* A report may be read before its count, but not long before. */
    if (!kill_is_recent(reported->model, reported->report_time, now))
        reported->recorded = MIN(reported->recorded, reported->counted);
    if (serial != reported->cgroup_serial)
        reported->other_cgroup_time = reported->counted > 0 ? reported->count_time : -INFINITY;
    reported->cgroup_serial = serial;
    reported->counted += count;
    reported->count_time = now;
    kill_logs_ask(reported->logs, LOG_OF_KERNEL);
}

void reported_note_guess(const Cause *cause, void *context)
{
    Reported *reported = context;
    size_t index = find_held(reported, cause->pid);

    if (reported_has_all(reported))
        return;
    Held *held = reported->model->host->kill_log_readable ? held_new(reported, cause) : NULL;
    if (!held) {
        if (reported->logs)
            kill_logs_skip_until(reported->logs, clock_seconds(CLOCK_REALTIME));
        reported->recorded += cause->count;
        capture_record(reported->capture, cause);
        return;
    }
    /* What was held first may have the table that has gone since. */
    if (index < reported->held_count && !is_owed(reported, reported->held[index])) {
        CLEANUP(held_freep) Held *earlier = remove_held(reported, index);

        if (!held->snapshot.views.profile) {
            held->snapshot.views = earlier->snapshot.views;
            earlier->snapshot.views = (HeapViews){ 0 };
        }
    }
    held->guessed = cause->count;
    held->counted = reported->counted;
    make_room(reported, INFINITY);
    reported->held[reported->held_count++] = held;
}

static bool may_be_evicted(const Process *process, const Host *host, double now)
{
    double bytes = process_consumption(process);

    return placement_names(process->placement).container_name && bytes >= NOTABLE_BYTES &&
           (bytes > host->memory.total_bytes / 64 ||
            (now - process->start_time > POD_SUSPECT_SECONDS &&
             !(process->cgroup && bytes < POD_SUSPECT_SHARE * cgroup_consumption(process->cgroup))));
}

void reported_note_exit(Reported *reported, const Process *process)
{
    const Host *host = reported->model->host;
    double now = clock_since_boot(), bytes = fmax(process_consumption(process), 0);

    /* The helper's own exit must not start it again. */
    if (!reported->logs || process->blamed || streq(process->comm, "memmond-helper"))
        return;
    bool suspect = may_be_evicted(process, host, now) ||
                   (other_killer_runs(host) &&
                    (now - reported->strain_time < STRAIN_SECONDS || bytes > host->memory.total_bytes / 64));
    bool is_in_pod = process->placement && process->placement->workload.pod_uid[0];
    if (suspect || is_in_pod || (other_killer_runs(host) && bytes >= NOTABLE_BYTES))
        reported->journal_time = fmin(reported->journal_time, suspect ? now : now + NOTABLE_PAUSE_SECONDS);
    if (!(suspect || (reported->model->host->kill_log_readable && !reported_has_all(reported))) ||
        find_held(reported, process->pid) < reported->held_count || !make_room(reported, bytes))
        return;

    Cause cause = cause_of_death(reported, process);
    Held *held = held_new(reported, &cause);
    if (held)
        reported->held[reported->held_count++] = held;
}

static void note_strain(Reported *reported, double now)
{
    const Host *host = reported->model->host;
    const Meminfo *memory = &host->memory;
    double stalled = host->events.pressure_some_seconds - reported->stall_seconds;
    double room = host_headroom(host, memory->swap_free_bytes).headroom_bytes;
    bool swap_is_full = memory->swap_free_bytes < memory->swap_total_bytes / 2 &&
                        memory->available_bytes < memory->total_bytes / 2;

    if ((host->oomd_runs && (stalled > STALL_SHARE * (now - reported->poll_time) || swap_is_full)) ||
        (host->earlyoom.kills && room < memory->total_bytes / 8))
        reported->strain_time = now;
    if (host->earlyoom.kills && room <= 0)
        reported->journal_time = now;
    reported->stall_seconds = host->events.pressure_some_seconds;
    reported->poll_time = now;
}

static double last_kernel_kill(const IncidentStore *store)
{
    const Incident *incident;

    for (size_t i = 0; (incident = incident_store_at(store, i)); i++)
        if (streq(incident->summary->killer, killer_names[KILLER_KERNEL]) &&
            incident->time <= clock_seconds(CLOCK_REALTIME))
            return incident->time;
    return 0;
}

void reported_end_poll(Reported *reported)
{
    if (!reported->logs)
        return;

    double now = clock_since_boot();
    bool others = journal_matters(reported->model), holds = reported->held_count > 0;

    if (!reported->started) {
        incident_store_update(reported->capture->incident_store);
        kill_logs_start(reported->logs, last_kernel_kill(reported->capture->incident_store));
        reported->started = true;
    }
    if (others)
        note_strain(reported, now);
    release_older(reported, now - PATIENCE_SECONDS - 2 * reported->model->settings->interval_seconds, true,
                  true);
    /* Kills that got no guess, as the second count of a whole cgroup's first victim, are not waited for. */
    if (!holds && !kill_is_recent(reported->model, reported->count_time, now - PATIENCE_SECONDS))
        reported->recorded = MAX(reported->recorded, reported->counted);
    if (reported->model->host->kill_log_readable && ((holds && !others) || !reported_has_all(reported)))
        kill_logs_ask(reported->logs, LOG_OF_KERNEL);
    if ((holds && others) || now >= reported->journal_time) {
        /* Once more later, since journald falls behind when memory is short. */
        reported->journal_time = holds ? now + STRAIN_SECONDS : INFINITY;
        kill_logs_ask(reported->logs, LOG_OF_JOURNAL);
    }
    kill_logs_update(reported->logs);
}
