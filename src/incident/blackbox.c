#include "incident/blackbox.h"

#include <fcntl.h>

#include "base/clock.h"
#include "incident/recorder.h"
#include "incident/victims.h"
#include "model/danger.h"
#include "model/jvm.h"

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

struct Blackbox {
    Recorder recorder;
    Inquest inquest;
    double start_time;
    OpenKill open_kills[MAX_OPEN_KILLS];
    size_t open_count;
    uint64_t critical[MAX_DANGERS]; /* the serials of the limits' owners */
    size_t critical_count;
    uint64_t last_serials[POLLS_TO_RESTORE]; /* of the latest polls, as a ring */
};

Blackbox *blackbox_new(Model *model, Agents *agents, Symbols *symbols, Archive *archive,
                       const char *procfs_path)
{
    Blackbox *blackbox = calloc(1, sizeof *blackbox);

    if (!blackbox)
        return NULL;
    blackbox->recorder = (Recorder){ model, agents, symbols, .archive = archive };
    blackbox->inquest = (Inquest){ model, open(procfs_path, O_PATH | O_DIRECTORY | O_CLOEXEC),
                                   recorder_record, &blackbox->recorder };
    blackbox->start_time = clock_since_boot();
    reserve_lock(&blackbox->recorder.reserve);
    reserve_fill(&blackbox->recorder.reserve);
    return blackbox;
}

static void pursue_kills(Blackbox *blackbox, uint64_t poll)
{
    const Inquest *inquest = &blackbox->inquest;
    size_t kept = 0;

    for (size_t i = 0; i < blackbox->open_count; i++) {
        OpenKill *open = &blackbox->open_kills[i];
        Cgroup *cgroup = hashmap_get(&inquest->model->by_serial, open->cgroup_serial);
        Kill kill = { cgroup, cgroup && open->exact, .count = open->count };

        kill.count = open->count = victims_name(inquest, &kill, true);
        if (kill.count > 0 && poll < open->last_poll)
            blackbox->open_kills[kept++] = *open;
        else if (kill.count > 0)
            victims_give_up(inquest, &kill);
    }
    blackbox->open_count = kept;
}

void blackbox_free(Blackbox *blackbox)
{
    if (!blackbox)
        return;
    pursue_kills(blackbox, UINT64_MAX);
    recorder_done(&blackbox->recorder);
    closep(&blackbox->inquest.procfs_fd);
    free(blackbox);
}

void blackbox_note_kill(Blackbox *blackbox, const Kill *kill)
{
    Kill rest = *kill;

    rest.count = victims_name(&blackbox->inquest, kill, false);
    if (rest.count > 0 && blackbox->open_count == MAX_OPEN_KILLS)
        victims_give_up(&blackbox->inquest, &rest);
    else if (rest.count > 0)
        blackbox->open_kills[blackbox->open_count++] =
            (OpenKill){ kill->cgroup ? kill->cgroup->subject.serial : 0, kill->exact, rest.count,
                        blackbox->inquest.model->health.polls + POLLS_TO_FIND_VICTIM };
}

static void record_jvm_error(Blackbox *blackbox, const Jvm *jvm, JvmOomKind kind, double count)
{
    Event event = event_about(INCIDENT_JVM_OOM, VICTIM_CONFIRMED, jvm->process);
    const Pool *pool = pool_find(jvm->process, kind == JVM_OOM_HEAP ? JVM_HEAP_POOL : JVM_METASPACE_POOL);

    event.count = (unsigned)fmin(count, INT32_MAX);
    event.oom_error = jvm_oom_kind_names[kind];
    if (pool && kind != JVM_OOM_OTHER) {
        event.limit_kind = LIMIT_POOL;
        event.limit_owner = &pool->subject;
        event.limit_bytes = pool->report.limit_bytes;
    }
    recorder_record(&event, &blackbox->recorder);
}

static void note_jvm_errors(Blackbox *blackbox, Jvm *jvm)
{
    /* What an older JVM counted before our first look, an earlier daemon has seen. */
    bool is_news = jvm->errors_noted || jvm->process->start_time > blackbox->start_time;

    if (jvm->status != JVM_FROM_AGENT)
        return;
    for (JvmOomKind kind = 0; kind < JVM_OOM_KINDS; kind++) {
        if (is_news && jvm->oom_errors[kind] > jvm->noted_errors[kind])
            record_jvm_error(blackbox, jvm, kind, jvm->oom_errors[kind] - jvm->noted_errors[kind]);
        jvm->noted_errors[kind] = jvm->oom_errors[kind];
    }
    jvm->errors_noted = true;
}

void blackbox_last_look(Blackbox *blackbox, Process *process)
{
    /* It may be the victim of a kill that is still open. */
    if (blackbox->open_count > 0 && !process->blamed &&
        (process->agents || process_consumption(process) >= OPEN_KILL_BYTES))
        pursue_kills(blackbox, 0);
    if (process->agents & 1U << AGENT_JVM)
        agents_read_now(blackbox->recorder.agents, process, AGENT_JVM);
    if (process->jvm)
        note_jvm_errors(blackbox, process->jvm);
}

static void record_alert(Blackbox *blackbox, const Danger *danger)
{
    const Model *model = blackbox->inquest.model;
    const Subject *owner = danger->owner;
    Growers growers = growers_in(model, owner);
    const Process *own = owner->kind == SUBJECT_POOL      ? ((const Pool *)owner)->process
                         : owner->kind == SUBJECT_PROCESS ? (const Process *)owner
                                                          : NULL;
    Event event = own ? event_about(INCIDENT_CRITICAL_ALERT, VICTIM_CONFIRMED, own)
                  : growers.count > 0
                      ? event_about(INCIDENT_CRITICAL_ALERT, VICTIM_INFERRED, growers.processes[0])
                      : event_about(INCIDENT_CRITICAL_ALERT, VICTIM_UNKNOWN, NULL);

    if (!event.process && owner->kind == SUBJECT_CGROUP)
        event.cgroup = (const Cgroup *)owner;
    event.limit_kind = danger->kind;
    event.limit_owner = owner;
    event.limit_bytes = danger->limit_bytes;
    recorder_record(&event, &blackbox->recorder);
}

/* One for each endangered limit, however many subjects share it. */
static void note_alerts(Blackbox *blackbox)
{
    const Model *model = blackbox->inquest.model;
    uint64_t before[MAX_DANGERS];
    size_t before_count = blackbox->critical_count;
    uint64_t *oldest = &blackbox->last_serials[model->health.polls % POLLS_TO_RESTORE];
    uint64_t settled_serial = *oldest;
    Dangers dangers;

    *oldest = model->last_serial;
    blackbox->critical_count = 0;
    if (model->critical_subjects == 0)
        return;
    memcpy(before, blackbox->critical, sizeof before);
    dangers_find(model, &dangers);
    for (const Danger *danger = dangers.items; danger < dangers.items + dangers.count; danger++) {
        size_t i = 0;

        if (danger->alert != ALERT_CRITICAL)
            continue;
        blackbox->critical[blackbox->critical_count++] = danger->owner->serial;
        while (i < before_count && before[i] != danger->owner->serial)
            i++;
        if (i == before_count && danger->owner->serial <= settled_serial)
            record_alert(blackbox, danger);
    }
}

void blackbox_tend(Blackbox *blackbox)
{
    const Model *model = blackbox->inquest.model;
    Jvm *jvm;

    pursue_kills(blackbox, model->health.polls);
    HASHMAP_FOREACH (jvm, &model->jvm_by_serial)
        note_jvm_errors(blackbox, jvm);
    note_alerts(blackbox);
    recorder_tend(&blackbox->recorder);
}

void blackbox_note_symbols(Blackbox *blackbox)
{
    recorder_tend(&blackbox->recorder);
}
