/* Lines from the logs of the kernel, systemd-oomd, earlyoom and the kubelet. */

#include "base/macros.h"
#include "fuzz.h"
#include "procfs/kill-report.h"

static void check(const KillReport *report)
{
    require(report->killer < KILLERS && report->position > 0 &&
            (report->pid > 0) == (report->killer != KILLER_OOMD && report->killer != KILLER_KUBELET));
    require(is_figure(report->bytes) && is_figure(report->limit_bytes));
    require(memchr(report->comm, '\0', COMM_SIZE) && memchr(report->cgroup, '\0', REPORT_PATH_SIZE) &&
            memchr(report->limit_cgroup, '\0', REPORT_PATH_SIZE));
    require(!report->cgroup[0] || report->cgroup[0] == '/');
}

void fuzz_one(char *data, UNUSED size_t size)
{
    KmsgParser kmsg = { 0 };
    EarlyoomParser earlyoom = { 0 };
    KubeletParser kubelet = { 0 };
    KillReport report;
    uint64_t log_us = 1;

    for (const char *line; (line = strsep(&data, "\n")); log_us += 50000)
        if (kmsg_parse(&kmsg, line, &report) || oomd_parse(line, log_us, &report) ||
            kubelet_parse(&kubelet, line, log_us, &report) ||
            earlyoom_parse(&earlyoom, line, log_us, &report) == EARLYOOM_SIGNAL)
            check(&report);
}
