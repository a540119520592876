#include "helper/operations/runtime.h"

#include "base/text.h"
#include "procfs/executable.h"
#include "runtime/info.h"

static int run(HelperCall *call)
{
    CLEANUP(closep) int fd = proc_open(call->procfs_fd, &call->process);
    ProgramFile *file = call->result;
    char path[PATH_MAX];
    int r = fd < 0 ? fd : proc_executable_path(fd, path);

    if (r < 0)
        return r;
    *file = (ProgramFile){ .runtime = (uint8_t)runtime_from_file(path_last_component(path)) };
    version_of_image(fd, file->image);
    if (file->runtime != AGENT_NATIVE)
        return 0;

    CLEANUP(closep) int file_fd = proc_executable_open(fd);
    if (file_fd < 0)
        return file_fd;
    if (elf_is_go(file_fd))
        file->runtime = AGENT_GO;
    version_of_file(file_fd, file->version);
    return 0;
}

const HelperOperation runtime_operation = { "runtime", 0, sizeof(ProgramFile), run };
