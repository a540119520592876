/* The doctor's check that the daemon has each JVM's heap figures. */

#include "cli/doctor/doctor.h"
#include "runtime/info.h"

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
    ProcessNames denied = doctor_processes_with(doctor, "jvm_status", "denied"),
                 pending = doctor_processes_with(doctor, "jvm_status", "pending");
    int read = doctor_processes_with(doctor, "jvm_status", "agent").count +
               doctor_processes_with(doctor, "jvm_status", "counters").count;
    int unread = denied.count + pending.count;
    Report *report = &doctor->report;

    if (denied.count > 0) {
        report_add(report, VERDICT_PROBLEM,
                   "the daemon may not read the counters of %s; the JVM agent would need no privilege",
                   process_names_text(&denied).text);
        doctor_advise_privilege(doctor);
    }
    for (size_t i = 0; i < ARRAY_SIZE(causes); i++) {
        ProcessNames names = doctor_processes_with(doctor, "jvm_status", causes[i].status);

        if (names.count == 0)
            continue;
        unread += names.count;
        report_add(report, VERDICT_PROBLEM, "%s %s", causes[i].finding, process_names_text(&names).text);
        report_remedy(report, "%s, or load the agent:", causes[i].remedy);
        report_command(report, "memmon attach %d", names.first);
    }
    if (pending.count > 0)
        report_add(report, VERDICT_UNKNOWN, "not read yet: %s", process_names_text(&pending).text);
    if (unread == 0 && read == 0)
        report_add(report, VERDICT_OK, "none is running");
    else if (unread == 0)
        report_add(report, VERDICT_OK, "%d running, with heap figures", read);
}
