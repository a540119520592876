#include "procfs/slow.h"

#include <math.h>

#include "base/file.h"
#include "procfs/scan.h"

int proc_open(int procfs_fd, const ProcIdentity *identity)
{
    ProcStat stat = { 0 };
    CLEANUP(closep) int fd = proc_open_pid(procfs_fd, identity->pid);

    int r = fd < 0 ? fd : proc_stat_read(fd, &stat);
    if (r < 0)
        return r;
    if (stat.start_ticks != identity->start_ticks)
        return -ESRCH;
    return identity->thread ? proc_open_thread(fd, identity->thread) : TAKE_FD(fd);
}

int proc_cmdline_read(int directory_fd, Buffer *ret)
{
    int r = file_read_all_at(directory_fd, "cmdline", CMDLINE_MAX_BYTES, ret);

    if (r < 0 && r != -EFBIG)
        return r;
    ret->length = MIN(ret->length, CMDLINE_MAX_BYTES);
    /* A process that has rewritten its title pads it with NULs. */
    while (ret->length > 0 && ret->data[ret->length - 1] == '\0')
        ret->length--;
    ret->data[ret->length] = '\0';
    return 0;
}

int proc_rollup_parse(const char *text, ProcRollup *ret)
{
    ProcRollup rollup = {
        .pss_bytes = scan_value(text, "Pss:"),
        .swap_pss_bytes = scan_value(text, "SwapPss:"),
        .uss_bytes = scan_value(text, "Private_Clean:") + scan_value(text, "Private_Dirty:"),
        .lazy_free_bytes = scan_value(text, "LazyFree:"),
        .pss_anon_bytes = scan_value(text, "Pss_Anon:"),
        .pss_shmem_bytes = scan_value(text, "Pss_Shmem:"),
    };

    if (isnan(rollup.pss_bytes))
        return -EBADMSG;
    *ret = rollup;
    return 0;
}

int proc_rollup_read(int directory_fd, ProcRollup *ret)
{
    char text[4096];
    ssize_t length = file_read_once_at(directory_fd, "smaps_rollup", text, sizeof text);

    return length < 0 ? (int)length : proc_rollup_parse(text, ret);
}
