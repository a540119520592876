/* The files of /proc and of cgroups. */

#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>

#include "base/file.h"
#include "fuzz.h"
#include "procfs/authority.h"
#include "procfs/cgroup.h"
#include "procfs/fate.h"
#include "procfs/host.h"
#include "procfs/maps.h"
#include "procfs/mountinfo.h"
#include "procfs/owner.h"
#include "procfs/slow.h"
#include "procfs/workload.h"

/* Returns a folder, beside the program, in which each of these files now has these contents. */
static int write_files(const char *data, size_t size)
{
    static const char *const names[] = {
        "cmdline",         "status",      "memory.current",        "memory.events",
        "memory.max",      "memory.stat", "memory.limit_in_bytes", "memory.oom_control",
        "memory.pressure",
    };
    static int folder = -1;
    const int fd = 100;

    if (folder < 0) {
        char path[PATH_MAX];

        snprintf(path, sizeof path, "%s-files", program_invocation_name);
        require(directory_create(path, 0700) == 0 && (folder = open(path, O_PATH)) >= 0);
        require(dup2(fuzz_file("", 0), fd) == fd);
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
        for (size_t i = 0; i < ARRAY_SIZE(names); i++)
            require(symlinkat(path, folder, names[i]) == 0 || errno == EEXIST);
    }
    require(pwrite(fd, data, size, 0) == (ssize_t)size && ftruncate(fd, (off_t)size) == 0);
    return folder;
}

static void fuzz_lines(char *text, UNUSED size_t size)
{
    ProcStat stat;
    ProcStatm statm;
    MapsLine line;
    pid_t pid;

    if (proc_stat_parse(text, &stat) == 0)
        require(memchr(stat.comm, '\0', sizeof stat.comm) && stat.parent >= 0);
    if (proc_statm_parse(text, &statm) == 0)
        require(statm.shared_pages <= statm.resident_pages);
    if (loadavg_parse_last_pid(text, &pid) == 0)
        require(pid >= 0);
    if (uid_map_has_root(text, 1000))
        require(strstr(text, "1000") && !uid_map_has_root(text, 0));
    require(proc_pid_from_name(text) >= 0);
    if (maps_line_parse(text, &line))
        require(mapping_from_line(&line).start < line.end &&
                (!maps_line_is_memfd(&line, "memmon") || strstr(text, "/memfd:memmon")));
}

static void fuzz_tables(char *text, UNUSED size_t size)
{
    ProcStatus status;
    ProcLimits limits;
    ProcRollup rollup;
    Meminfo host;

    proc_status_parse(text, &status);
    require(status.namespace_pid >= 0 && is_figure(status.anon_bytes) && is_figure(status.swap_bytes));
    proc_status_shows_kill(text);
    require(!(sockstat_parse_pages(text) < 0));
    if (proc_limits_parse(text, &limits) == 0)
        require(limits.address_space_bytes >= 0 && limits.data_bytes >= 0);
    if (proc_rollup_parse(text, &rollup) == 0)
        require(isfinite(rollup.pss_bytes) && is_figure(rollup.uss_bytes));
    if (meminfo_parse(text, &host) == 0)
        require(host.available_bytes <= host.total_bytes && host.swap_free_bytes <= host.swap_total_bytes);
}

static void fuzz_process_folder(char *data, size_t size)
{
    CLEANUP(buffer_done) Buffer cmdline = { 0 };
    int folder = write_files(data, size);
    char root[32];

    snprintf(root, sizeof root, "/proc/self/fd/%d/root", folder);
    require(proc_status_read(folder, &(ProcStatus){ 0 }) == 0);
    require(proc_cmdline_read(folder, &cmdline) == 0 && memcmp(cmdline.data, data, cmdline.length) == 0);
    require(owner_of_process(root).group_count <= OWNER_MAX_GROUPS);
}

static void fuzz_cgroup_folder(char *data, size_t size)
{
    int folder = write_files(data, size);

    for (CgroupVersion version = CGROUP_V1; version <= CGROUP_V2; version++) {
        CgroupUsage usage;
        CgroupLimits limits;
        MemoryEvents events;
        OomCounts counts;
        double charge = 1e9;

        cgroup_read_charge(folder, ".", version, &charge);
        if (cgroup_read_usage(folder, version, true, charge, &usage) == 0)
            require(usage.pinned_bytes >= 0 && usage.pinned_bytes <= usage.working_set_bytes &&
                    usage.working_set_bytes <= charge && isfinite(charge));
        cgroup_read_limits(folder, version, true, &limits);
        require(!(limits.max_bytes < 0));
        cgroup_read_events(folder, version, &events);
        require(is_figure(events.oom_kills) && is_figure(events.pressure_full_seconds));
        if (cgroup_read_oom_counts(folder, ".", version, true, &counts) == 0)
            require(isfinite(counts.kills));
    }
}

static void fuzz_membership(char *text, size_t size)
{
    CgroupMembership membership = cgroup_parse_membership(text, size % 2 ? CGROUP_V1 : CGROUP_V2);
    Workload workload;

    require(!membership.memory || membership.memory[0] == '/');
    if (!membership.systemd)
        return;
    workload_from_path(membership.systemd, &workload);
    require(strstr(membership.systemd, workload.unit) && strstr(membership.systemd, workload.container_id));
    require(workload.kind != WORKLOAD_CONTAINER || strlen(workload.container_id) == 64);
    require(workload.kind != WORKLOAD_POD || strlen(workload.pod_uid) >= 32);
}

static void fuzz_mountinfo(char *text, size_t size)
{
    for (Mount mount; mountinfo_next(&text, &mount);) {
        require(strlen(mount.root) + strlen(mount.point) + strlen(mount.type) + strlen(mount.options) < size);
        require(!options_contain(mount.options, "hidepid") || strstr(mount.options, "hidepid"));
    }
}

void fuzz_one(char *data, size_t size)
{
    static FuzzPart *const parts[] = { fuzz_lines,         fuzz_tables,     fuzz_process_folder,
                                       fuzz_cgroup_folder, fuzz_membership, fuzz_mountinfo };

    fuzz_choose(parts, ARRAY_SIZE(parts), data, size);
}
