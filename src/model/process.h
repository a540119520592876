/* A process as a subject. Its identity is its PID and start time; the collector makes a new one when a PID
 * is reused. */
#pragma once

#include "config/rules.h"
#include "model/cgroup.h"
#include "model/group.h"
#include "model/runtime.h"
#include "stats/approach.h"
#include "stats/precedent.h"

#define PROCESS_LABEL_NAMES "pid", "comm", "group", "unit", "container_id", "pod_uid"

#define ALL_AGENTS ((1U << AGENT_KINDS) - 1)

/* Where a process stands with the rules. */
typedef struct Match {
    Verdict verdict;
    pid_t leader; /* its parent when it was found unmatched */
    bool wanted;
    bool running;
    double asked_time;
    uint64_t pass;
} Match;

typedef enum PssState {
    PSS_OFF, /* or its turn has not come */
    PSS_PENDING,
    PSS_READ,
    PSS_TOO_LARGE,
    PSS_DENIED,
} PssState;

typedef struct Pss {
    PssState state;
    bool running;
    bool awaited; /* it was there when PSS was turned on, so its group's sum means nothing without it */
    double asked_time;
    double time; /* of the reading */
    ProcRollup rollup;
} Pss;

/* Slow averages that the sizes run ahead of while they rise. Kept only under an rlimit. */
typedef struct MappedTrend {
    double consumption_bytes;
    double address_space_bytes;
    double data_bytes;
    bool address_space_rises;
    bool data_rises;
    Approach address_space;
    Approach data;
    uint32_t failures;   /* of allocations, as its agent has counted them */
    double failure_time; /* when that count was last seen to rise, or 0 */
} MappedTrend;

/* Kept for a process that has shared memory to speak of, or that is a fork of some size. */
typedef struct Sharing {
    /* The shared memory that counts as its own. */
    double mapped_bytes;
    double held_bytes; /* in files that it has open for writing, and has not mapped */

    /* What the first of those is worked out from. */
    struct {
        double time; /* 0 until it maps enough */
        double resident_bytes;
        double own_bytes;
        double address_space_bytes;
        double taken_bytes; /* on the host */
    } mark;

    double
        inherited_bytes; /* anonymous memory that it has in common with others since a fork; NAN if unknown */
    uint64_t first_poll;

    /* The collector's. */
    bool reading_pages;
    bool reading_files;
    uint64_t pages_poll; /* when they may next be read */
    double faults; /* its own and its parent's, at the latest reading; and its cgroup's anonymous memory */
    double anon_bytes;
    pid_t parent;
    double shmem_bytes; /* its cgroup's, when its files were last read */
    bool changed;       /* they have, since it was last sampled */
} Sharing;

struct Process {
    Subject subject;
    Group *group;         /* may be NULL */
    Cgroup *cgroup;       /* may be NULL */
    Placement *placement; /* for its labels; may be NULL */
    char *program;        /* NULL unless its name is a runtime's, and until its arguments are read */
    char *version;        /* NULL if unknown; see procfs/version.h */
    Precedent precedent;
    uint64_t cgroup_hash;
    Pool *pools;
    double native_heap_bytes; /* as in that pool and Python's together, or NAN */
    bool has_unsampled_heap;  /* its native agent came late, or was switched off for a while */
    uint8_t python;           /* an AnnexPython, from that agent */
    uint8_t program_runtime;  /* the AgentKind that its program file has, as far as that is known */
    bool program_was_read;    /* or is being read, for that */
    RuntimeState *runtime;    /* NULL unless a runtime keeps something about it */
    ProcStatus status;
    ProcLimits limits;
    Match match;
    Pss *pss; /* NULL until PSS is on, like the next two until they apply: most processes need none */
    MappedTrend *mapped;
    Sharing *sharing;
    Faults faults;
    Faults faults_counted; /* how many of them a group's counters already hold */
    pid_t pid;
    pid_t parent;
    pid_t thread;        /* stands in for a main thread that has exited, else 0 */
    bool cgroup_unknown; /* it is in one that cannot be read */
    uint64_t start_ticks;
    double start_time; /* since boot */
    double poll_interval_seconds;
    uint64_t policy_key; /* tells when forecast.overrides must be matched again */
    double warmup_seconds;
    bool exported_for_agent;
    bool forked;               /* and has run no other program since */
    uint8_t agents;            /* a bit for each AgentKind */
    bool tables_sought;        /* the daemon has looked whether it has any that were not offered */
    bool blamed;               /* for an OOM kill, or an exit at its own limit */
    uint16_t threads_searched; /* for those of a runtime */
    uint8_t changes;
    char comm[3 * COMM_SIZE]; /* made valid, which can triple it */
};

extern const SubjectType process_type;

/* Returns NULL when out of memory. */
Process *process_new(Model *model, pid_t pid, const ProcStat *stat);
Process *process_find(const Model *model, pid_t pid);

/* Takes the name, parent and counters. Returns whether the name changed. */
bool process_update(Process *process, const ProcStat *stat);

/* Without memory for the copy, it stays as it was. */
void process_set_program(Process *process, const char *program);

/* Takes over the reference to the placement. */
void process_place(Model *model, Process *process, Cgroup *cgroup, Placement *placement);

/* Moves it to a group, or to none. */
void process_set_group(Process *process, Group *group);

/* Adds its new page faults to its group's. */
void process_count_faults(Process *process);

/* Returns the state that it has or now gets, or NULL if it has another runtime or there is no memory. */
RuntimeState *process_recognise(Model *model, Process *process, const Runtime *type);

/* The runtime's pools must have been withdrawn. */
void process_forget_runtime(Model *model, Process *process);

static inline AgentKind process_runtime(const Process *process)
{
    return process->runtime  ? process->runtime->type->kind
           : process->python ? AGENT_PYTHON
                             : (AgentKind)process->program_runtime;
}

/* Asks the kernel, since the model hears of an exit only at the next poll. False if that cannot be told. */
bool process_has_exited(const Model *model, const Process *process);

/* Empty if unknown. */
const char *process_cgroup_path(const Process *process);

/* NULL while PSS is off. */
const char *process_pss_status(const Model *model, const Process *process);

/* Records the consumption that `status` and `sharing` now show. */
void process_sample(Model *model, Process *process);

/* What a person calls it. */
static inline const char *process_program(const Process *process)
{
    return process->program ?: process->comm;
}

static inline const char *process_unit(const Process *process)
{
    return process->placement ? process->placement->workload.unit : "";
}

static inline double process_private_bytes(const Process *process)
{
    return process->status.anon_bytes + process->status.swap_bytes;
}

static inline double process_consumption(const Process *process)
{
    const Sharing *sharing = process->sharing;

    return process_private_bytes(process) + (sharing ? sharing->mapped_bytes + sharing->held_bytes : 0);
}

static inline ProcIdentity process_identity(const Process *process)
{
    return (ProcIdentity){ process->pid, process->thread, process->start_ticks };
}

static inline const Pss *process_pss(const Process *process)
{
    static const Pss none = { .state = PSS_OFF };

    return process->pss ? process->pss : &none;
}
