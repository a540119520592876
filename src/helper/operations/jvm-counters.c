#include "helper/operations/jvm-counters.h"

/* The process decides whose file is read, and its name. The caller's folder only spares a search of /tmp, so
 * it must be one that the search would try. */
static int run(HelperCall *call)
{
    const CounterFile *known = call->arguments;
    JvmCounters *result = call->result;
    ProcStatus status;

    if (!memchr(known->folder, '\0', sizeof known->folder) || strchr(known->folder, '/') ||
        (known->folder[0] && !skip_prefix(known->folder, JVM_FOLDER_PREFIX)))
        return -EINVAL;

    CLEANUP(closep) int fd = proc_open(call->procfs_fd, &call->process);
    int r = fd < 0 ? fd : proc_status_read(fd, &status);
    if (r < 0)
        return r;
    result->file = *known;
    result->file.uid = status.uid;
    result->file.namespace_pid = status.namespace_pid > 0 ? status.namespace_pid : call->process.pid;
    return jvm_counters_read(fd, &result->file, &result->counters);
}

const HelperOperation jvm_counters_operation = { "jvm-counters", sizeof(CounterFile), sizeof(JvmCounters),
                                                 run };
