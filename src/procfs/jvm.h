/* Recognises a JVM and reads its counter file. That lies in a file system of its user's choosing, which may
 * hang, so never call these on the event loop. `directory_fd` is /proc/PID. */
#pragma once

#include <limits.h>

#include "procfs/hsperf.h"
#include "procfs/process.h"

#define JVM_FOLDER_PREFIX "hsperfdata_"

/* The JVM starts its own threads first. */
enum {
    JVM_MAX_THREADS_SEARCHED = 256
};

/* By the names of its threads, which anyone may read, and which no launcher changes. */
bool proc_is_jvm(int directory_fd);

typedef struct CounterFile {
    uid_t uid;
    pid_t namespace_pid;
    double start_unix_time;    /* of the process */
    char folder[NAME_MAX + 1]; /* where it was last found, or empty; updated */
} CounterFile;

/* Returns 0, an error of hsperf_parse() or of the kernel, -EBADMSG for anything but a plain file of the JVM's
 * user, or -ESTALE for one that an earlier process with this PID left. No link is followed. */
int jvm_counters_read(int directory_fd, CounterFile *file, Hsperf *ret);
