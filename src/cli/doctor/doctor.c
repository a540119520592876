/* memmon doctor: what the daemon cannot see, and how to mend that. */

#include "cli/doctor/doctor.h"

#include "cli/command.h"
#include "cli/output/output.h"

static const struct {
    const char *name;
    void (*run)(Doctor *doctor);
    bool needs_processes;
} checks[] = {
    { "polls", doctor_check_polls, false },     { "settings", doctor_check_settings, false },
    { "files", doctor_check_files, false },     { "helper", doctor_check_helper, false },
    { "kills", doctor_check_kills, false },     { "processes", doctor_check_processes, false },
    { "cgroups", doctor_check_cgroups, false }, { "pss", doctor_check_pss, true },
    { "jvms", doctor_check_jvms, true },        { "agents", doctor_check_agents, true },
    { "symbols", doctor_check_symbols, true },
};

static void examine(Doctor *doctor)
{
    CLEANUP(cJSON_Deletep) cJSON *listing = NULL;
    Error error = { "the reply has no list" };

    doctor->report.check = "daemon";
    bool answers = doctor_check_daemon(doctor);
    if (answers && client_get(doctor->client, "/api/v1/processes", &listing, &error) == 0)
        doctor->processes = member(listing, "processes");
    doctor->daemon = doctor_find_daemon(doctor);

    for (size_t i = 0; i < ARRAY_SIZE(checks); i++) {
        doctor->report.check = checks[i].name;
        if (!answers)
            report_add(&doctor->report, VERDICT_UNKNOWN, "not checked without a daemon");
        else if (checks[i].needs_processes && !cJSON_IsArray(doctor->processes))
            report_add(&doctor->report, VERDICT_UNKNOWN, "not checked without the list of processes: %s",
                       error.message);
        else
            checks[i].run(doctor);
    }
}

static int run(const Invocation *invocation, Error *error)
{
    CLEANUP(buffer_done) Buffer text = { 0 };
    Doctor doctor = { .client = invocation->client };

    examine(&doctor);
    report_write(&doctor.report, invocation->writer, &text);
    int status = doctor.report.counts[VERDICT_PROBLEM] > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
    report_done(&doctor.report);
    buffer_done(&doctor.metrics);

    int r = output_flush(&text, error);
    return r < 0 ? r : status;
}

const Command doctor_command = {
    .name = "doctor",
    .summary = "Find what the daemon cannot see, and say how to mend it",
    .example = "memmon doctor",
    .prints_data = true,
    .asks_daemon = true,
    .run = run,
};
