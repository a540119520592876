#include "procfs/process.h"

#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/file.h"
#include "procfs/scan.h"

/* PF_FORKNOEXEC and PF_KTHREAD in the kernel's include/linux/sched.h. */
enum {
    FLAG_FORKED = 0x00000040,
    FLAG_KERNEL_THREAD = 0x00200000,
};

/* A status file is 1.5 KiB, plus up to 11 bytes for each of 65,536 supplementary groups. */
enum {
    STATUS_MAX_BYTES = 1 << 20
};

/* "1234 (a) b) S 1 1234 1234 0 -1 4194560 103 0 2 0 0 0 0 0 20 0 1 0 5821 ..."
 * The name may hold any byte, so it runs to the last parenthesis of the whole file. */
int proc_stat_parse(const char *text, ProcStat *ret)
{
    const char *name = strchr(text, '('), *cursor = strrchr(text, ')');
    ProcStat stat = { 0 };
    uint64_t parent, flags;

    if (!name || !cursor || cursor < name)
        return -EBADMSG;
    memcpy(stat.comm, name + 1, MIN((size_t)(cursor - name - 1), sizeof stat.comm - 1));
    cursor++;

    bool complete = scan_skip_words(&cursor, 1) && scan_number(&cursor, &parent) &&
                    scan_skip_words(&cursor, 4) && scan_number(&cursor, &flags) &&
                    scan_number(&cursor, &stat.minor_faults) && scan_skip_words(&cursor, 1) &&
                    scan_number(&cursor, &stat.major_faults) && scan_skip_words(&cursor, 7) &&
                    scan_number(&cursor, &stat.threads) && scan_skip_words(&cursor, 1) &&
                    scan_number(&cursor, &stat.start_ticks);
    if (!complete || parent > INT_MAX)
        return -EBADMSG;
    stat.parent = (pid_t)parent;
    stat.kernel_thread = flags & FLAG_KERNEL_THREAD;
    stat.forked = flags & FLAG_FORKED;
    *ret = stat;
    return 0;
}

/* "1372 224 199 5 0 123 0" */
int proc_statm_parse(const char *text, ProcStatm *ret)
{
    ProcStatm statm;

    if (!scan_number(&text, &statm.virtual_pages) || !scan_number(&text, &statm.resident_pages) ||
        !scan_number(&text, &statm.shared_pages) || statm.shared_pages > statm.resident_pages)
        return -EBADMSG;
    *ret = statm;
    return 0;
}

void proc_status_parse(const char *text, ProcStatus *ret)
{
    static const ScanKey keys[] = {
        SCAN_KEY("VmSize:", ProcStatus, virtual_bytes),
        SCAN_KEY("VmHWM:", ProcStatus, peak_resident_bytes),
        SCAN_KEY("VmRSS:", ProcStatus, resident_bytes),
        SCAN_KEY("RssAnon:", ProcStatus, anon_bytes),
        SCAN_KEY("RssFile:", ProcStatus, file_bytes),
        SCAN_KEY("RssShmem:", ProcStatus, shmem_bytes),
        SCAN_KEY("VmData:", ProcStatus, data_bytes),
        SCAN_KEY("VmSwap:", ProcStatus, swap_bytes),
        SCAN_KEY("HugetlbPages:", ProcStatus, hugetlb_bytes),
    };
    uint64_t number, real, saved;

    scan_keys(text, keys, ARRAY_SIZE(keys), ret);

    /* "Uid:\t1000\t0\t0\t0": real, effective, saved, filesystem. */
    const char *cursor = scan_find_line(text, "Uid:");
    bool found =
        cursor && scan_number(&cursor, &real) && scan_number(&cursor, &number) && number < UID_UNKNOWN;
    ret->uid = found ? (uid_t)number : UID_UNKNOWN;
    ret->owner = found && real == number && scan_number(&cursor, &saved) && saved == number ? ret->uid : 0;

    /* "NSpid:\t4021\t1": outermost first. */
    ret->namespace_pid = 0;
    cursor = scan_find_line(text, "NSpid:");
    while (cursor && scan_number(&cursor, &number) && number <= INT_MAX)
        ret->namespace_pid = (pid_t)number;
}

static double scan_limit(const char **cursor)
{
    uint64_t bytes;

    if (!*cursor)
        return NAN;
    *cursor += strspn(*cursor, " ");
    if (skip_prefix(*cursor, "unlimited"))
        return INFINITY;
    return scan_number(cursor, &bytes) ? (double)bytes : NAN;
}

/* "Max data size             1048576              unlimited            bytes": soft, then hard. */
int proc_limits_parse(const char *text, ProcLimits *ret)
{
    const char *address_space = scan_find_line(text, "Max address space "),
               *data = scan_find_line(text, "Max data size ");
    ProcLimits limits = { scan_limit(&address_space), scan_limit(&data) };

    /* For Valgrind's sake the kernel holds mappings to the hard limit when the soft one is 0. */
    if (limits.data_bytes == 0)
        limits.data_bytes = scan_limit(&data);
    if (isnan(limits.address_space_bytes) || isnan(limits.data_bytes))
        return -EBADMSG;
    *ret = limits;
    return 0;
}

int proc_open_pid(int procfs_fd, pid_t pid)
{
    char name[16];

    snprintf(name, sizeof name, "%d", pid);
    int fd = openat(procfs_fd, name, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

int proc_open_local(pid_t pid)
{
    CLEANUP(closep) int procfs_fd = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);

    return procfs_fd < 0 ? -errno : proc_open_pid(procfs_fd, pid);
}

int proc_stat_read(int directory_fd, ProcStat *ret)
{
    char text[1024];
    ssize_t length = file_read_once_at(directory_fd, "stat", text, sizeof text);

    return length < 0 ? (int)length : proc_stat_parse(text, ret);
}

int proc_status_read(int directory_fd, ProcStatus *ret)
{
    CLEANUP(closep) int fd = openat(directory_fd, "status", O_RDONLY | O_CLOEXEC);
    CLEANUP(buffer_done) Buffer long_text = { 0 };
    struct stat file;
    char text[4096];
    ssize_t length = fd < 0 ? -errno : file_read_once(fd, text, sizeof text);

    if (length == sizeof text - 1)
        length = file_read_all(fd, STATUS_MAX_BYTES, &long_text);
    if (length < 0)
        return (int)length;
    proc_status_parse(long_text.data ? long_text.data : text, ret);
    if (ret->owner != 0 && (fstat(fd, &file) < 0 || file.st_uid != ret->owner))
        ret->owner = 0;
    return 0;
}

bool proc_belongs_to(int procfs_fd, pid_t pid, uid_t uid)
{
    struct stat file;
    char path[32];

    snprintf(path, sizeof path, "%d/status", pid);
    return fstatat(procfs_fd, path, &file, 0) == 0 && file.st_uid == uid;
}

double proc_start_time(const ProcStat *stat)
{
    return (double)stat->start_ticks / (double)sysconf(_SC_CLK_TCK);
}

pid_t proc_pid_from_name(const char *name)
{
    uint64_t pid;

    return scan_number(&name, &pid) && *name == '\0' && pid <= INT_MAX ? (pid_t)pid : 0;
}

static int visit_thread(const struct dirent64 *entry, void *context)
{
    const int *task_fd = context;
    pid_t thread = proc_pid_from_name(entry->d_name);
    char path[32], text[160];
    ProcStatm statm;

    snprintf(path, sizeof path, "%d/statm", thread);
    int r = (int)file_read_once_at(*task_fd, path, text, sizeof text);
    if (error_is_shortage(r))
        return r;
    return r > 0 && proc_statm_parse(text, &statm) == 0 && statm.virtual_pages > 0 ? thread : 0;
}

pid_t proc_find_live_thread(int directory_fd)
{
    CLEANUP(closep) int task_fd = openat(directory_fd, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int found = task_fd < 0 ? -errno : directory_list(task_fd, visit_thread, &task_fd);

    return error_is_shortage(found) ? found : MAX(found, 0);
}

int proc_open_thread(int directory_fd, pid_t thread)
{
    char path[32];

    snprintf(path, sizeof path, "task/%d", thread);
    int fd = openat(directory_fd, path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}
