/* The doctor's check for agents that were loaded and did not connect, of which the daemon knows nothing. */

#include <errno.h>
#include <stdio.h>

#include "base/text.h"
#include "cli/doctor/agent-scan.h"
#include "cli/doctor/doctor.h"

enum {
    MAX_SECOND_LOOKS = 100,
    GRACE_MICROSECONDS = 300000,
};

typedef struct AgentCounts {
    ProcessNames states[SCAN_STATES];
    ProcessNames unconnected[AGENT_KINDS], no_table[AGENT_KINDS];
    int problems;
    int connected;
    int second_looks;
} AgentCounts;

/* A forked child may rightly have no table. */
static bool lacks(const ProcessScan *seen, const cJSON *process, AgentKind kind)
{
    const RuntimeInfo *info = runtime_infos[kind];
    bool expected = seen->loaded[kind] && (!seen->forked || (info->survives_fork && seen->table));

    return expected && !seen->under_run && !strstr(member_or_empty(process, "agent"), info->name);
}

static void count_process(Doctor *doctor, AgentCounts *counts, const ProcessScan *seen)
{
    CLEANUP(cJSON_Deletep) cJSON *fresh = NULL;
    const cJSON *process = seen->process;
    bool lacks_any = false;
    Error error;

    process_names_add(&counts->states[seen->state], process);
    for (AgentKind kind = 0; kind < AGENT_KINDS; kind++)
        lacks_any |= lacks(seen, process, kind);

    /* It may have been connecting just as the list was made. */
    if (lacks_any && counts->second_looks < MAX_SECOND_LOOKS) {
        if (counts->second_looks++ == 0)
            usleep(GRACE_MICROSECONDS);
        int r = client_get_process(doctor->client, listed_pid(process), &fresh, &error);
        if (r == -ENOENT)
            return;
        if (r < 0)
            counts->second_looks = MAX_SECOND_LOOKS;
        process = fresh ?: process;
    }
    for (AgentKind kind = 0; kind < AGENT_KINDS; kind++)
        if (lacks(seen, process, kind)) {
            process_names_add(seen->table ? &counts->unconnected[kind] : &counts->no_table[kind], process);
            counts->problems++;
        }
    counts->connected += *member_or_empty(process, "agent") != '\0';
}

/* The daemon knows the reason, and the command that would reach it. */
static void add_daemons_advice(Doctor *doctor, pid_t pid, AgentKind kind)
{
    CLEANUP(cJSON_Deletep) cJSON *reply = NULL;
    char route[96], *command = NULL;
    Error error;

    snprintf(route, sizeof route, "/api/v1/processes/%d/heap-advice?agent=%s", pid,
             runtime_infos[kind]->name);
    if (client_get(doctor->client, route, &reply, &error) == 0 && !member_text(reply, "advice"))
        error_set(&error, 0, "The agent of the process %d has connected since.", pid);

    char *advice = cJSON_GetStringValue(member(reply, "advice"));
    for (char *intro = advice; intro && (intro = strstr(intro, COMMAND_INTRO)); intro++)
        command = intro + strlen(COMMAND_INTRO);
    if (command) {
        command[-1] = '\0';
        report_remedy(&doctor->report, "%s", advice);
        report_command(&doctor->report, "%s", command);
    } else {
        report_remedy(&doctor->report, "%s To ask again:", advice ?: error.message);
        report_command(&doctor->report, "memmon heap %d", pid);
    }
}

static void report_unconnected(Doctor *doctor, const AgentCounts *counts)
{
    Report *report = &doctor->report;

    for (AgentKind kind = 0; kind < AGENT_KINDS; kind++) {
        const ProcessNames *unconnected = &counts->unconnected[kind], *no_table = &counts->no_table[kind];

        if (unconnected->count > 0) {
            report_add(report, VERDICT_PROBLEM, "the %s agent has not reached this daemon from %s",
                       runtime_infos[kind]->title, process_names_text(unconnected).text);
            add_daemons_advice(doctor, unconnected->first, kind);
        }
        if (no_table->count > 0) {
            report_add(report, VERDICT_PROBLEM, "an agent is loaded but has made no table in %s",
                       process_names_text(no_table).text);
            add_daemons_advice(doctor, no_table->first, kind);
        }
    }
}

static void report_unseen(Doctor *doctor, const AgentCounts *counts)
{
    const ProcessNames *denied = &counts->states[SCAN_DENIED], *stuck = &counts->states[SCAN_WAITING],
                       *skipped = &counts->states[SCAN_SKIPPED];
    const Endpoint *endpoint = client_endpoint(doctor->client);
    Report *report = &doctor->report;

    if (denied->count > 0) {
        report_add(report, VERDICT_UNKNOWN, "this user may not look for agents in %d %s", denied->count,
                   plural(denied->count, "process", "processes"));
        if (geteuid() != 0) {
            report_remedy(report, "Root may:");
            report_command(report, "sudo %s doctor --url %s%s", shell_word(BINDIR "/memmon").text,
                           endpoint->is_socket ? "unix:" : "", shell_word(endpoint->name).text);
        }
    }
    if (stuck->count > 0)
        report_add(report, VERDICT_UNKNOWN, "gave up waiting for the mappings of %s",
                   process_names_text(stuck).text);
    if (skipped->count > 0)
        report_add(report, VERDICT_UNKNOWN, "no time or room to look for agents in %s",
                   process_names_text(skipped).text);
}

void doctor_check_agents(Doctor *doctor)
{
    size_t count = 0, total = (size_t)cJSON_GetArraySize(doctor->processes);
    CLEANUP(freep) ProcessScan *scans = calloc(total + 1, sizeof *scans);
    Report *report = &doctor->report;
    AgentCounts counts = { 0 };
    const cJSON *process;

    if (!scans) {
        report->failed = true;
        return;
    }
    if (client_endpoint(doctor->client)->is_local)
        cJSON_ArrayForEach (process, doctor->processes)
            scans[count++].process = process;
    scan_processes(scans, count);
    for (size_t i = 0; i < count; i++)
        count_process(doctor, &counts, &scans[i]);

    /* A daemon lists at least itself, so if all have gone, they were never here. */
    if ((size_t)counts.states[SCAN_GONE].count == count) {
        report_add(report, VERDICT_UNKNOWN,
                   "the daemon's processes are not in sight; run this on its host, in its PID namespace");
        return;
    }
    int read = counts.states[SCAN_READ].count;
    if (counts.problems == 0 && read > 0)
        report_add(report, VERDICT_OK, "%d connected, and no other found in %d %s", counts.connected, read,
                   plural(read, "process", "processes"));
    report_unconnected(doctor, &counts);
    report_unseen(doctor, &counts);
}
