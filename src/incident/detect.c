#include "incident/detect.h"

#include <fcntl.h>

#include "base/own-memory.h"
#include "incident/capture.h"
#include "incident/reported.h"
#include "incident/victim.h"
#include "model/limit-alert.h"
#include "model/own-limit.h"
#include "procfs/fate.h"
#include "render/limit-alerts.h"

enum {
    MAX_OPEN_KILLS = 64,
    /* The counter rises before the victim is signalled. */
    POLLS_TO_FIND_VICTIM = 3,
};

/* Looking again for each small process that ends would be slow, and find none of them likely. */
#define OPEN_KILL_BYTES (4 * MIB)

typedef struct OpenKill {
    uint64_t cgroup_serial; /* 0 for none */
    bool exact;
    unsigned count;
    uint64_t last_poll;
} OpenKill;

struct Detector {
    IncidentCapture capture;
    Reported *reported;
    VictimSearch search;
    OpenKill open_kills[MAX_OPEN_KILLS];
    size_t open_count;
};

Detector *detector_new(Model *model, Agents *agents, Symbols *symbols, IncidentStore *incident_store,
                       const char *procfs_path, sd_event *loop, const Store *store)
{
    Detector *detector = calloc(1, sizeof *detector);

    if (!detector)
        return NULL;
    detector->capture = (IncidentCapture){ model, agents, symbols, .incident_store = incident_store };

    CLEANUP(closep) int procfs_fd = open(procfs_path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (!(detector->reported = reported_new(&detector->capture, loop, store, procfs_fd))) {
        free(detector);
        return NULL;
    }
    detector->search = (VictimSearch){ model, TAKE_FD(procfs_fd), reported_note_guess, detector->reported };
    own_memory_lock();
    reserve_fill(&detector->capture.reserve);
    return detector;
}

static void pursue_kills(Detector *detector, uint64_t poll)
{
    const VictimSearch *search = &detector->search;
    size_t kept = 0;

    for (size_t i = 0; i < detector->open_count && !reported_has_all(detector->reported); i++) {
        OpenKill *open = &detector->open_kills[i];
        Cgroup *cgroup = hashmap_get(&search->model->by_serial, open->cgroup_serial);
        Kill kill = { cgroup, cgroup && open->exact, .count = open->count };

        kill.count = open->count = victims_name(search, &kill, true);
        if (kill.count > 0 && poll < open->last_poll)
            detector->open_kills[kept++] = *open;
        else if (kill.count > 0)
            victims_give_up(search, &kill);
    }
    detector->open_count = kept;
}

void detector_free(Detector *detector)
{
    if (!detector)
        return;
    pursue_kills(detector, UINT64_MAX);
    reported_free(detector->reported);
    capture_done(&detector->capture);
    closep(&detector->search.procfs_fd);
    free(detector);
}

static void note_kill(Detector *detector, const Event *event, Cgroup *cgroup)
{
    Kill kill = { cgroup, event->kill.exact, event->count, event->kill.stranger };

    /* The reports have settled those. */
    if (reported_has_all(detector->reported))
        detector->open_count = 0;
    reported_note_count(detector->reported, kill.count, kill.exact ? cgroup : NULL);
    if (reported_has_all(detector->reported))
        return;
    kill.count = victims_name(&detector->search, &kill, false);
    if (kill.count > 0 && detector->open_count == MAX_OPEN_KILLS)
        victims_give_up(&detector->search, &kill);
    else if (kill.count > 0)
        detector->open_kills[detector->open_count++] =
            (OpenKill){ event->serial, kill.exact, kill.count,
                        detector->search.model->health.polls + POLLS_TO_FIND_VICTIM };
}

/* A table also goes at exec, and a process when the daemon may no longer read it. */
static bool has_ended_itself(int procfs_fd, const Process *process)
{
    ProcIdentity identity = process_identity(process);
    CLEANUP(closep) int fd = proc_open(procfs_fd, &identity);
    ProcStatus status = { 0 };
    int r = fd < 0 ? fd : proc_status_read(fd, &status);

    return procfs_gone(r) || (r == 0 && isnan(status.virtual_bytes) &&
                              proc_fate(procfs_fd, process->pid, process->start_ticks, NULL) != FATE_KILLED);
}

static void check_own_limit(Detector *detector, Process *process)
{
    OwnLimit limit;

    if (process->blamed || !own_limit_was_reached(detector->search.model, process, &limit) ||
        !has_ended_itself(detector->search.procfs_fd, process))
        return;

    Cause cause = cause_about(INCIDENT_OOM_EXIT, limit.is_sure ? VICTIM_CONFIRMED : VICTIM_INFERRED, process);
    cause.limit_kind = limit.kind;
    cause.limit_bytes = limit.limit_bytes;
    cause.limit_owner = limit.owner;
    cause.oom_error = limit.error;
    process->blamed = true;
    capture_record(&detector->capture, &cause);
}

/* It may be the victim of a kill that is still open. */
static void note_exit(Detector *detector, Process *process)
{
    if (detector->open_count > 0 && !process->blamed &&
        (process->agents || process_consumption(process) >= OPEN_KILL_BYTES))
        pursue_kills(detector, 0);
    reported_note_exit(detector->reported, process);
    check_own_limit(detector, process);
}

static void note_runtime_error(Detector *detector, const Event *event, const Process *process)
{
    Cause cause = cause_about(INCIDENT_JVM_OOM, VICTIM_NONE, process);

    cause.count = event->count;
    cause.oom_error = event->oom.error;
    cause.limit_kind = event->limit_kind;
    cause.limit_owner = hashmap_get(&detector->search.model->by_serial, event->oom.pool_serial);
    cause.limit_bytes = event->limit_bytes;
    capture_record(&detector->capture, &cause);
}

static void note_limit(Detector *detector, const Event *event, const Subject *owner)
{
    const Model *model = detector->search.model;
    bool stalls = event->kind == EVENT_LIMIT_STALLED;
    /* Where no single process grows, the largest is not to blame for growth. */
    bool has_suspect = stalls || subject_process(owner) || growers_in(model, owner).count > 0;
    Cause cause = cause_about(stalls ? INCIDENT_STALL : INCIDENT_CRITICAL_ALERT, VICTIM_NONE,
                              has_suspect ? limit_suspect(model, owner) : NULL);

    cause.alerting = hashmap_get(&model->by_serial, event->limit.worst_serial);
    cause.stall_share = event->limit.stall_share;
    if (!cause.process && owner->kind == SUBJECT_CGROUP)
        cause.cgroup = (const Cgroup *)owner;
    cause.limit_kind = event->limit_kind;
    cause.limit_owner = owner;
    cause.limit_bytes = event->limit_bytes;
    capture_record(&detector->capture, &cause);
}

void detector_on_event(const Event *event, void *context)
{
    Detector *detector = context;
    void *subject = hashmap_get(&detector->search.model->by_serial, event->serial);

    if (event->kind == EVENT_KILL)
        note_kill(detector, event, subject);
    else if (event->kind == EVENT_PROCESS_EXITED || event->kind == EVENT_TABLE_RELEASED)
        note_exit(detector, subject);
    else if (event->kind == EVENT_RUNTIME_OOM)
        note_runtime_error(detector, event, subject);
    else if (event->kind == EVENT_LIMIT_CRITICAL || event->kind == EVENT_LIMIT_STALLED)
        note_limit(detector, event, subject);
}

void detector_end_poll(Detector *detector)
{
    pursue_kills(detector, detector->search.model->health.polls);
    reported_end_poll(detector->reported);
    capture_update(&detector->capture);
}

bool detector_awaits_reports(const Detector *detector)
{
    return detector->open_count > 0 || reported_is_waiting(detector->reported);
}

void detector_note_symbols(Detector *detector)
{
    capture_update(&detector->capture);
}
