#include "helper/operations/rollup.h"

static int run(HelperCall *call)
{
    CLEANUP(closep) int fd = proc_open(call->procfs_fd, &call->process);

    return fd < 0 ? fd : proc_rollup_read(fd, call->result);
}

const HelperOperation rollup_operation = { "rollup", 0, sizeof(ProcRollup), run };
