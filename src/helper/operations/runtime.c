#include "helper/operations/runtime.h"

#include "base/text.h"
#include "procfs/executable.h"
#include "runtime/info.h"

static int run(HelperCall *call)
{
    CLEANUP(closep) int fd = proc_open(call->procfs_fd, &call->process);
    uint8_t *kind = call->result;
    char path[PATH_MAX];
    int r = fd < 0 ? fd : proc_executable_path(fd, path);

    if (r < 0 || (*kind = (uint8_t)runtime_from_file(path_last_component(path))) != AGENT_NATIVE)
        return r;

    CLEANUP(closep) int file_fd = proc_executable_open(fd);
    if (file_fd >= 0 && elf_is_go(file_fd))
        *kind = AGENT_GO;
    return MIN(file_fd, 0);
}

const HelperOperation runtime_operation = { "runtime", 0, sizeof(uint8_t), run };
