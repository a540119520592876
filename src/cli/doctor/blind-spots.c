/* The doctor's checks of what the daemon says that it cannot see. */

#include "cli/doctor/doctor.h"

ProcessNames doctor_processes_with(const Doctor *doctor, const char *key, const char *value)
{
    ProcessNames names = { 0 };
    const cJSON *process;

    cJSON_ArrayForEach (process, doctor->processes)
        if (streq(member_or_empty(process, key), value))
            process_names_add(&names, process);
    return names;
}

void doctor_check_processes(Doctor *doctor)
{
    Report *report = &doctor->report;
    double hidden;

    if (!doctor_require_metric(doctor, "memmond_processes_hidden", &hidden))
        return;
    if (hidden == 0) {
        report_add(report, VERDICT_OK, "all are visible; hidepid hides none");
        return;
    }
    report_add(report, VERDICT_PROBLEM, "/proc is mounted with hidepid, which hides those of other users");
    if (doctor_is_service(doctor)) {
        report_remedy(report, "The shipped unit has a /proc of its own. Look for what overrides that:");
        report_command(report, "systemctl cat memmond");
    } else {
        report_remedy(report, "Add the daemon's user to the group in the mount's gid= option, or stop this "
                              "daemon and use the unit, which has a /proc of its own:");
        report_command(report, "sudo systemd-sysusers && sudo systemctl enable --now memmond");
    }
}

void doctor_check_cgroups(Doctor *doctor)
{
    double version, denied = doctor_metric(doctor, "memmond_denied_reads_total{file=\"cgroupfs\"}");
    Report *report = &doctor->report;

    if (!doctor_require_metric(doctor, "memmond_cgroup_version", &version))
        return;
    if (version == 0) {
        report_add(report, VERDICT_PROBLEM,
                   "no hierarchy with the memory controller was found, so headroom leaves out cgroup limits");
        report_remedy(report,
                      "Boot with cgroup_enable=memory if the kernel has it off. In a container, mount "
                      "the host's /sys/fs/cgroup, and restart the daemon with its path:");
        report_command(report, "%s --path.cgroupfs /sys/fs/cgroup", shell_word(SBINDIR "/memmond").text);
    } else if (denied > 0) {
        report_add(report, VERDICT_PROBLEM, "%.0f reads were refused, so some limits are unknown", denied);
        report_remedy(report,
                      "Open the folders that this lists to the daemon's user. The count runs from the "
                      "daemon's start, so this finding stays until it is restarted:");
        report_command(report, "sudo find /sys/fs/cgroup -type d ! -perm -o=rx");
    } else {
        report_add(report, VERDICT_OK, "version %.0f, with the memory controller", version);
    }
}

void doctor_check_pss(Doctor *doctor)
{
    ProcessNames denied = doctor_processes_with(doctor, "pss_status", "denied"),
                 large = doctor_processes_with(doctor, "pss_status", "too-large");
    int read = doctor_processes_with(doctor, "pss_status", "ok").count,
        pending = doctor_processes_with(doctor, "pss_status", "pending").count;
    Report *report = &doctor->report;

    if (denied.count > 0) {
        report_add(report, VERDICT_PROBLEM, "the daemon may not read the PSS of %s",
                   process_names_text(&denied).text);
        doctor_advise_privilege(doctor);
    }
    if (large.count > 0) {
        report_add(report, VERDICT_PROBLEM, "too large to read: %s", process_names_text(&large).text);
        report_remedy(report, "If they can bear a stall at each read, raise pss.max_resident and reload:");
        report_command(report, "sudoedit %s", shell_word(SYSCONFDIR "/memmond/memmond.yml").text);
    }
    if (denied.count + large.count > 0)
        return;
    if (read > 0)
        report_add(report, VERDICT_OK, "read for %d of %d processes so far", read, read + pending);
    else if (pending > 0)
        report_add(report, VERDICT_UNKNOWN, "enabled, but none has been read yet");
    else
        report_add(report, VERDICT_OK, "not enabled");
}
