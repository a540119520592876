/* The files of one process. None of them takes the target's mmap lock, so none can stall or be stalled.
 * Parsers return 0 or -EBADMSG. Readers add the kernel's errors, which procfs_gone() and procfs_denied()
 * tell apart. Figures are doubles, NAN where the kernel gave none. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* A process has 15 bytes; kernel threads show more, which is cut. */
enum {
    COMM_SIZE = 16
};

#define UID_UNKNOWN ((uid_t)-1)

typedef struct ProcStat {
    char comm[COMM_SIZE]; /* raw bytes */
    bool kernel_thread;
    bool forked; /* and has run no other program since */
    pid_t parent;
    uint64_t threads;
    uint64_t minor_faults;
    uint64_t major_faults;
    uint64_t start_ticks;
} ProcStat;

typedef struct ProcStatm {
    uint64_t virtual_pages; /* 0 if the thread has no address space */
    uint64_t resident_pages;
    uint64_t shared_pages; /* file and shmem */
} ProcStatm;

typedef struct ProcStatus {
    uid_t uid;           /* effective */
    uid_t owner;         /* the user whom the kernel lets read its maps: `uid`, or else root */
    pid_t namespace_pid; /* in the innermost PID namespace, or 0 */
    double resident_bytes;
    double anon_bytes;
    double file_bytes;
    double shmem_bytes;
    double swap_bytes;
    double hugetlb_bytes;
    double virtual_bytes;
    double data_bytes;
    double peak_resident_bytes;
} ProcStatus;

/* The soft limits; INFINITY where there is none. */
typedef struct ProcLimits {
    double address_space_bytes;
    double data_bytes;
} ProcLimits;

int proc_limits_parse(const char *text, ProcLimits *ret);
int proc_stat_parse(const char *text, ProcStat *ret);
int proc_statm_parse(const char *text, ProcStatm *ret);
void proc_status_parse(const char *text, ProcStatus *ret);

/* Returns a descriptor for the folder, which ties later reads to one process even if the PID is reused. */
int proc_open_pid(int procfs_fd, pid_t pid);

/* Likewise, in whatever is mounted at /proc. */
int proc_open_local(pid_t pid);

/* `directory_fd` is /proc/PID or /proc/PID/task/TID. */
int proc_stat_read(int directory_fd, ProcStat *ret);
int proc_status_read(int directory_fd, ProcStatus *ret);

/* Whether the kernel shows the process as this user's at this moment. It shows one that is set-user-ID, has
 * changed its user or has asked not to be traced as root's. */
bool proc_belongs_to(int procfs_fd, pid_t pid, uid_t uid);

/* Once the main thread has exited, /proc/PID shows a zombie with no memory although the process lives on.
 * Returns the ID of a thread that still has the address space, or 0, or a shortage as a negative errno. */
pid_t proc_find_live_thread(int directory_fd);
int proc_open_thread(int directory_fd, pid_t thread);

/* In seconds since boot. */
double proc_start_time(const ProcStat *stat);

/* Returns the PID that a /proc entry is named after, or 0. */
pid_t proc_pid_from_name(const char *name);

static inline bool procfs_gone(int error)
{
    return error == -ENOENT || error == -ESRCH;
}

static inline bool procfs_denied(int error)
{
    return error == -EACCES || error == -EPERM;
}
