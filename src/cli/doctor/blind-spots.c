/* The doctor's checks of what the daemon says that it cannot see. */

#include "cli/doctor/doctor.h"

static ProcessNames processes_with(const Doctor *doctor, const char *key, const char *value)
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
        report_add(report, VERDICT_OK, "none is hidden by hidepid");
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
    ProcessNames denied = processes_with(doctor, "pss_status", "denied"),
                 large = processes_with(doctor, "pss_status", "too-large");
    int read = processes_with(doctor, "pss_status", "ok").count,
        pending = processes_with(doctor, "pss_status", "pending").count;
    Report *report = &doctor->report;

    if (denied.count > 0) {
        report_add(report, VERDICT_PROBLEM, "the daemon may not read the PSS of %s",
                   process_names_text(&denied).text);
        doctor_advise_privilege(doctor, "privileged.conf");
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
        report_add(report, VERDICT_OK, "not enabled, so it needs no privilege");
}

void doctor_check_jvms(Doctor *doctor)
{
    static const struct {
        const char *status, *finding, *remedy;
    } causes[] = {
        { "missing", "there is no counter file for",
          "Restart without -XX:+PerfDisableSharedMem and -XX:-UsePerfData, and with a writable /tmp" },
        { "stale", "an earlier process left the counter file of",
          "Restart without -XX:+PerfDisableSharedMem and -XX:-UsePerfData" },
        { "malformed", "the counter file is damaged, or is not a plain file, for", "Restart the JVM" },
    };
    ProcessNames denied = processes_with(doctor, "jvm_status", "denied"),
                 pending = processes_with(doctor, "jvm_status", "pending");
    int read = processes_with(doctor, "jvm_status", "agent").count +
               processes_with(doctor, "jvm_status", "counters").count;
    int unread = denied.count + pending.count;
    Report *report = &doctor->report;

    if (denied.count > 0) {
        report_add(report, VERDICT_PROBLEM,
                   "the daemon may not read the counters of %s; the JVM agent would need no privilege",
                   process_names_text(&denied).text);
        doctor_advise_privilege(doctor, "jvm-counters.conf");
    }
    for (size_t i = 0; i < ARRAY_SIZE(causes); i++) {
        ProcessNames names = processes_with(doctor, "jvm_status", causes[i].status);

        if (names.count == 0)
            continue;
        unread += names.count;
        report_add(report, VERDICT_PROBLEM, "%s %s", causes[i].finding, process_names_text(&names).text);
        report_remedy(report, "%s, or load the agent, as the JVM's user:", causes[i].remedy);
        report_command(report, "jcmd %d JVMTI.agent_load %s", names.first,
                       shell_word(LIBDIR "/libmemmon-jvm.so").text);
    }
    if (pending.count > 0)
        report_add(report, VERDICT_UNKNOWN, "not read yet: %s", process_names_text(&pending).text);
    if (unread == 0 && read == 0)
        report_add(report, VERDICT_OK, "none is running");
    else if (unread == 0)
        report_add(report, VERDICT_OK, "%d running, with heap figures", read);
}
