/* A process as a subject. Its identity is its PID and start time; the collector makes a new one when a PID
 * is reused. */
#pragma once

#include "model/subject.h"
#include "procfs/process.h"

typedef struct Group Group;

typedef struct Faults {
    uint64_t minor;
    uint64_t major;
} Faults;

typedef struct Process {
    Subject subject;
    Group *group; /* may be NULL */
    ProcStatus status;
    Faults faults;
    Faults faults_counted; /* how many of them a group's counters already hold */
    pid_t pid;
    pid_t parent;
    uint64_t start_ticks;
    double start_time; /* since boot */
    double poll_interval_seconds;
    unsigned changes;
    char comm[3 * COMM_SIZE]; /* made valid, which can triple it */
} Process;

extern const SubjectType process_type;

/* Returns NULL when out of memory. */
Process *process_new(Model *model, pid_t pid, const ProcStat *stat);
void process_free(Model *model, Process *process);
Process *process_find(const Model *model, pid_t pid);

/* Takes the name, parent and counters. Returns whether the name changed. */
bool process_update(Process *process, const ProcStat *stat);

/* Records the consumption that `status` now shows. */
void process_sample(Model *model, Process *process);

static inline double process_consumption(const Process *process)
{
    return process->status.anon_bytes + process->status.swap_bytes;
}
