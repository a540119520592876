#include "cli/run/coverage.h"

#include <fcntl.h>
#include <math.h>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "procfs/elf.h"
#include "procfs/executable.h"

/* By then, the loader has mapped what is preloaded. */
#define MIN_STARTED_BYTES (256 * KIB)

enum {
    MAX_MAPS_BYTES = 16 << 20
};

static bool lacks_agent(pid_t pid)
{
    CLEANUP(buffer_done) Buffer maps = { 0 };
    CLEANUP(closep) int fd = proc_open_local(pid);
    ProcStatus status;
    int r = fd < 0 ? fd : file_read_all_at(fd, "maps", MAX_MAPS_BYTES, &maps);
    CLEANUP(closep) int program_fd = r < 0 ? r : proc_executable_open(fd);

    if (program_fd >= 0 && elf_is_go(program_fd))
        return true;
    /* The list is cut short if the process exits or runs another program meanwhile. */
    return r == 0 && !strstr(buffer_text(&maps), "/libmemmon") && strstr(buffer_text(&maps), "[stack]") &&
           proc_status_read(fd, &status) == 0 && status.anon_bytes >= MIN_STARTED_BYTES;
}

void coverage_check(const Meter *meter, pid_t exempt, double max_leak_bytes, Error *problem)
{
    double least_bytes = fmax(max_leak_bytes, MIN_STARTED_BYTES);

    for (size_t i = 0; i < meter->members.count && !problem->message[0]; i++) {
        const Member *member = &meter->members.items[i], *before = members_find(&meter->earlier, member->pid);
        bool is_known = before && before->bytes > least_bytes && streq(before->stat.comm, member->stat.comm);

        if (member->bytes > least_bytes && !is_known && member->pid != exempt && !member->stat.forked &&
            lacks_agent(member->pid))
            error_set(problem, 0,
                      "%s (PID %d) ran without an agent: it is static or in Go, or its environment was "
                      "cleared. Give "
                      "that program itself to memmon run",
                      member->stat.comm, member->pid);
    }
}
