#include "incident/detect.h"

#include <fcntl.h>

#include "base/clock.h"
#include "incident/capture.h"
#include "incident/victim.h"
#include "model/limit-alert.h"
#include "runtime/jvm/state.h"

enum {
    MAX_OPEN_KILLS = 64,
    /* The counter rises before the victim is signalled. */
    POLLS_TO_FIND_VICTIM = 3,
    /* An alert that comes back with the saved state has had its incident. That is soon after its subject is
     * found, which for a JVM's pool may be many polls after the start. */
    POLLS_TO_RESTORE = 2,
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
    VictimSearch search;
    double start_time;
    OpenKill open_kills[MAX_OPEN_KILLS];
    size_t open_count;
    uint64_t critical[MAX_LIMIT_ALERTS]; /* the serials of the limits' owners */
    size_t critical_count;
    uint64_t last_serials[POLLS_TO_RESTORE]; /* of the latest polls, as a ring */
};

Detector *detector_new(Model *model, Agents *agents, Symbols *symbols, IncidentStore *incident_store,
                       const char *procfs_path)
{
    Detector *detector = calloc(1, sizeof *detector);

    if (!detector)
        return NULL;
    detector->capture = (IncidentCapture){ model, agents, symbols, .incident_store = incident_store };
    detector->search = (VictimSearch){ model, open(procfs_path, O_PATH | O_DIRECTORY | O_CLOEXEC),
                                       capture_record, &detector->capture };
    detector->start_time = clock_since_boot();
    reserve_lock(&detector->capture.reserve);
    reserve_fill(&detector->capture.reserve);
    return detector;
}

static void pursue_kills(Detector *detector, uint64_t poll)
{
    const VictimSearch *search = &detector->search;
    size_t kept = 0;

    for (size_t i = 0; i < detector->open_count; i++) {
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
    capture_done(&detector->capture);
    closep(&detector->search.procfs_fd);
    free(detector);
}

void detector_note_kill(Detector *detector, const Kill *kill)
{
    Kill rest = *kill;

    rest.count = victims_name(&detector->search, kill, false);
    if (rest.count > 0 && detector->open_count == MAX_OPEN_KILLS)
        victims_give_up(&detector->search, &rest);
    else if (rest.count > 0)
        detector->open_kills[detector->open_count++] =
            (OpenKill){ kill->cgroup ? kill->cgroup->subject.serial : 0, kill->exact, rest.count,
                        detector->search.model->health.polls + POLLS_TO_FIND_VICTIM };
}

static void record_jvm_error(Detector *detector, const Jvm *jvm, JvmOomKind kind, double count)
{
    Cause cause = cause_about(INCIDENT_JVM_OOM, VICTIM_CONFIRMED, jvm->process);
    const Pool *pool = pool_find(jvm->process, kind == JVM_OOM_HEAP ? JVM_HEAP_POOL : JVM_METASPACE_POOL);

    cause.count = (unsigned)fmin(count, INT32_MAX);
    cause.oom_error = jvm_oom_kind_names[kind];
    if (pool && kind != JVM_OOM_OTHER) {
        cause.limit_kind = LIMIT_POOL;
        cause.limit_owner = &pool->subject;
        cause.limit_bytes = pool->report.limit_bytes;
    }
    capture_record(&cause, &detector->capture);
}

static void note_jvm_errors(Detector *detector, Jvm *jvm)
{
    /* What an older JVM counted before our first look, an earlier daemon has seen. */
    bool is_news = jvm->errors_noted || jvm->process->start_time > detector->start_time;

    if (jvm->status != JVM_FROM_AGENT)
        return;
    for (JvmOomKind kind = 0; kind < JVM_OOM_KINDS; kind++) {
        if (is_news && jvm->oom_errors[kind] > jvm->noted_errors[kind])
            record_jvm_error(detector, jvm, kind, jvm->oom_errors[kind] - jvm->noted_errors[kind]);
        jvm->noted_errors[kind] = jvm->oom_errors[kind];
    }
    jvm->errors_noted = true;
}

void detector_last_look(Detector *detector, Process *process)
{
    /* It may be the victim of a kill that is still open. */
    if (detector->open_count > 0 && !process->blamed &&
        (process->agents || process_consumption(process) >= OPEN_KILL_BYTES))
        pursue_kills(detector, 0);
    if (process->agents & 1U << AGENT_JVM)
        agents_read_now(detector->capture.agents, process, AGENT_JVM);
    if (process->jvm)
        note_jvm_errors(detector, process->jvm);
}

static void record_alert(Detector *detector, const LimitAlert *limit)
{
    const Model *model = detector->search.model;
    const Subject *owner = limit->owner;
    Growers growers = growers_in(model, owner);
    const Process *own = owner->kind == SUBJECT_POOL      ? ((const Pool *)owner)->process
                         : owner->kind == SUBJECT_PROCESS ? (const Process *)owner
                                                          : NULL;
    Cause cause = own ? cause_about(INCIDENT_CRITICAL_ALERT, VICTIM_CONFIRMED, own)
                  : growers.count > 0
                      ? cause_about(INCIDENT_CRITICAL_ALERT, VICTIM_INFERRED, growers.processes[0])
                      : cause_about(INCIDENT_CRITICAL_ALERT, VICTIM_UNKNOWN, NULL);

    if (!cause.process && owner->kind == SUBJECT_CGROUP)
        cause.cgroup = (const Cgroup *)owner;
    cause.limit_kind = limit->kind;
    cause.limit_owner = owner;
    cause.limit_bytes = limit->limit_bytes;
    capture_record(&cause, &detector->capture);
}

/* One for each endangered limit, however many subjects share it. */
static void note_alerts(Detector *detector)
{
    const Model *model = detector->search.model;
    uint64_t before[MAX_LIMIT_ALERTS];
    size_t before_count = detector->critical_count;
    uint64_t *oldest = &detector->last_serials[model->health.polls % POLLS_TO_RESTORE];
    uint64_t settled_serial = *oldest;
    LimitAlerts limits;

    *oldest = model->last_serial;
    detector->critical_count = 0;
    if (model->critical_subjects == 0)
        return;
    memcpy(before, detector->critical, sizeof before);
    limit_alerts_find(model, &limits);
    for (const LimitAlert *limit = limits.items; limit < limits.items + limits.count; limit++) {
        size_t i = 0;

        if (limit->alert != ALERT_CRITICAL)
            continue;
        detector->critical[detector->critical_count++] = limit->owner->serial;
        while (i < before_count && before[i] != limit->owner->serial)
            i++;
        if (i == before_count && limit->owner->serial <= settled_serial)
            record_alert(detector, limit);
    }
}

void detector_end_poll(Detector *detector)
{
    const Model *model = detector->search.model;
    Jvm *jvm;

    pursue_kills(detector, model->health.polls);
    HASHMAP_FOREACH (jvm, &model->jvm_by_serial)
        note_jvm_errors(detector, jvm);
    note_alerts(detector);
    capture_update(&detector->capture);
}

void detector_note_symbols(Detector *detector)
{
    capture_update(&detector->capture);
}
