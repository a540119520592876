/* A running process that memmon is about to change, and all that can be learnt of it without touching it.
 * Errors are negative errno, with a clause that goes on from "cannot attach to process 1234: ". */
#pragma once

#include <limits.h>

#include "base/buffer.h"
#include "base/error.h"
#include "procfs/process.h"
#include "runtime/info.h"

/* A file whose code is mapped. */
typedef struct Library {
    uint64_t base; /* where its start is */
    uint64_t code_start;
    uint64_t code_end;
    char name[NAME_MAX + 1];
} Library;

typedef struct Target {
    pid_t pid;
    pid_t own_pid; /* in its namespace */
    uid_t uid;
    gid_t gid;
    int fd;        /* /proc/PID */
    int memory_fd; /* -1 until target_open_memory() */
    ProcStat stat;
    uint64_t caught_signals;
    unsigned filters; /* of seccomp, on each of its threads */
    uint64_t loader;  /* its base, or 0 */
    ElfProgram program;
    Library *libraries;
    size_t library_count;
    size_t library_capacity;
} Target;

#define TARGET_NONE ((Target){ .fd = -1, .memory_fd = -1 })

/* It refuses a process that no agent may be put into, as one that is stopped, traced or setuid. */
int target_open(pid_t pid, Target *target, Error *error);
void target_done(Target *target);

/* This takes the right to trace it. */
int target_open_memory(Target *target, Error *error);
bool target_read(const Target *target, uint64_t address, void *ret, size_t size);
bool target_write(const Target *target, uint64_t address, const void *data, size_t size);

/* Each returns NULL if there is none. */
const Library *target_find_code(const Target *target, uint64_t address);
const Library *target_find_library(const Target *target, const char *prefix);
const Library *target_find_agent(const Target *target, AgentKind kind);

/* The kind of agent that suits it. */
AgentKind target_runtime(const Target *target);

/* Stops at the first result that is not 0, and returns that. */
typedef int ThreadVisitor(pid_t thread, void *context);
int target_visit_threads(const Target *target, ThreadVisitor *visit, void *context);

/* Reads a file in a thread's folder. The text is empty if that fails. */
void target_read_thread_file(const Target *target, pid_t thread, const char *name, char *text, size_t size);

/* The last number of a line such as "NSpid:\t4711\t1", or 0. */
uint64_t status_number(const char *status, const char *key, int base);
