/* The doctor's checks of the daemon itself: that it answers, polls, and has its settings and files. */

#include <errno.h>
#include <math.h>
#include <sys/stat.h>

#include "base/paths.h"
#include "cli/doctor/doctor.h"

#define UNIT "memmond.service"

/* The start that the daemon reports is when it had set itself up; the kernel's is the fork, and rounded. */
#define SET_UP_SECONDS 10
#define ROUNDING_SECONDS 0.02

#define STALE_AFTER_SECONDS 5
#define STALE_AFTER_POLLS 3

/* One pause, such as a suspend, is forgotten as polls go on. */
#define MAX_MISSED_SHARE 0.25
#define MIN_MISSED_POLLS 10

enum {
    ANSWER_SECONDS = 5
};

double doctor_metric(const Doctor *doctor, const char *series)
{
    const char *text = buffer_text(&doctor->metrics);

    for (const char *found = text; (found = strstr(found, series)); found++)
        if ((found == text || found[-1] == '\n') && found[strlen(series)] == ' ')
            return strtod(found + strlen(series), NULL);
    return NAN;
}

bool doctor_require_metric(Doctor *doctor, const char *series, double *ret)
{
    *ret = doctor_metric(doctor, series);
    if (!isfinite(*ret))
        report_add(&doctor->report, VERDICT_UNKNOWN, "the daemon does not report %s", series);
    return isfinite(*ret);
}

/* By its start time, since the peer of a socket that systemd made is systemd. */
const cJSON *doctor_find_daemon(const Doctor *doctor)
{
    double start = doctor_metric(doctor, "process_start_time_seconds");
    const cJSON *process, *found = NULL;
    int count = 0;

    cJSON_ArrayForEach (process, doctor->processes) {
        double lead = start - member_number(process, "start_time_seconds");

        if (streq(member_or_empty(process, "comm"), "memmond") && lead > -ROUNDING_SECONDS &&
            lead < SET_UP_SECONDS) {
            found = process;
            count++;
        }
    }
    return count == 1 ? found : NULL;
}

bool doctor_is_service(const Doctor *doctor)
{
    return streq(member_or_empty(doctor->daemon, "unit"), UNIT);
}

void doctor_advise_privilege(Doctor *doctor)
{
    Report *report = &doctor->report;

    if (doctor->has_helper) {
        report_remedy(report, "A container or a security module holds the helper back. It needs these "
                              "capabilities, as from Docker's --cap-add:");
        report_command(report, "man memmond | grep CAP_");
    } else if (doctor_is_service(doctor)) {
        report_remedy(report, "Unless it is meant to be off, switch the helper on:");
        report_command(report, "sudo systemctl unmask memmond-helper.socket && "
                               "sudo systemctl restart memmond-helper.socket");
    } else {
        report_remedy(report, "For a helper, use the systemd unit, or stop this daemon and start it as root, "
                              "with the same flags:");
        report_command(report, "sudo %s", shell_word(SBINDIR "/memmond").text);
    }
}

void doctor_check_helper(Doctor *doctor)
{
    CLEANUP(cJSON_Deletep) cJSON *daemon = NULL;
    CLEANUP(buffer_done) Buffer missing = { 0 };
    const cJSON *item;
    Error error;

    if (client_get(doctor->client, "/api/v1/daemon", &daemon, &error) < 0 ||
        !cJSON_IsBool(member(daemon, "helper"))) {
        report_add(&doctor->report, VERDICT_UNKNOWN, "the daemon does not say whether it has one");
        return;
    }
    doctor->has_helper = cJSON_IsTrue(member(daemon, "helper"));
    if (doctor->has_helper) {
        report_add(&doctor->report, VERDICT_OK, "it answers, so other users' processes can be read in full");
        return;
    }
    cJSON_ArrayForEach (item, member(daemon, "missing_without_helper"))
        if (cJSON_IsString(item))
            buffer_printf(&missing, "%s%s", missing.length > 0 ? "; " : "", item->valuestring);
    /* Doing without is a fair choice. What it costs at this moment, the later checks count as problems. */
    report_add(&doctor->report, VERDICT_UNKNOWN, "there is none, so these are missing: %s",
               buffer_text(&missing));
    doctor_advise_privilege(doctor);
}

static void advise_new_sockets(Report *report)
{
    report_remedy(report, "The service's sockets are systemd's, which makes them again with:");
    report_command(report, "sudo systemctl restart " SOCKET_UNITS);
}

static bool service_is_running(void)
{
    struct stat status;

    return lstat("/run/systemd/units/invocation:" UNIT, &status) == 0;
}

static void advise_start(Report *report)
{
    if (access("/run/systemd/system", F_OK) == 0) {
        report_remedy(report, "Name another with --url, or start the service:");
        report_command(report, "sudo systemd-sysusers && sudo systemctl enable --now memmond");
    } else {
        report_remedy(report, "Name another with --url, or start one:");
        report_command(report, "%s &", shell_word(SBINDIR "/memmond").text);
    }
}

static void explain_silence(Doctor *doctor, int result, const Error *error)
{
    const Endpoint *endpoint = client_endpoint(doctor->client);
    int cause = result == -ECONNREFUSED ? client_connect_errno(doctor->client) : 0;
    Report *report = &doctor->report;

    if (endpoint->is_socket && (cause == EACCES || cause == EPERM)) {
        report_add(report, VERDICT_PROBLEM, "this user may not connect to %s", endpoint->name);
        report_remedy(report, "Ask as the daemon's user or root, or open the folder or socket that this "
                              "shows to be closed:");
        report_command(report, "namei -l %s", shell_word(endpoint->name).text);
    } else if (result == -ECONNREFUSED && (cause == 0 || cause == ENOENT || cause == ECONNREFUSED)) {
        report_add(report, VERDICT_PROBLEM, "none is listening at %s", endpoint->name);
        if (cause == ENOENT && streq(endpoint->name, SYSTEM_RUNTIME_DIRECTORY "/" API_SOCKET_NAME) &&
            service_is_running())
            advise_new_sockets(report);
        else if (endpoint->is_local)
            advise_start(report);
        else
            report_remedy(report, "By default it listens on loopback only; see --web.listen-address.");
    } else {
        report_add(report, VERDICT_PROBLEM, "%s", error->message);
        if (result == -ETIMEDOUT) {
            report_remedy(report, "It may be stopped (T) or stuck (D). If so, continue or restart it:");
            report_command(report, "ps -o pid,stat,wchan:20,args -C memmond");
        } else if (result == -EPROTO) {
            report_remedy(report, "If the daemon has TLS, name the authority that signed its certificate in "
                                  "MEMMON_CA_FILE, and any client certificate that it wants in "
                                  "MEMMON_CERT_FILE and MEMMON_KEY_FILE.");
        } else if (result == -EACCES) {
            report_remedy(report, "Put USER:PASSWORD@ before the host in --url, or ask on the daemon's host "
                                  "without --url: api.sock needs no password.");
        }
    }
}

bool doctor_check_daemon(Doctor *doctor)
{
    static const char build_info[] = "\nmemmond_build_info{version=\"";
    Error error;

    int r = client_get_text(doctor->client, "/metrics", ANSWER_SECONDS, &doctor->metrics, &error);
    if (r < 0) {
        explain_silence(doctor, r, &error);
        return false;
    }
    const char *name = client_endpoint(doctor->client)->name;
    const char *version = strstr(buffer_text(&doctor->metrics), build_info);
    if (!version) {
        report_add(&doctor->report, VERDICT_PROBLEM, "what answers at %s is not memmond", name);
        report_remedy(&doctor->report, "Name the daemon with --url.");
        return false;
    }
    version += strlen(build_info);
    report_add(&doctor->report, VERDICT_OK, "memmond %.*s at %s", (int)MIN(strcspn(version, "\""), 40),
               version, name);
    return true;
}

static double poll_interval(const Doctor *doctor)
{
    CLEANUP(cJSON_Deletep) cJSON *daemon = NULL;
    Error error;

    return client_get(doctor->client, "/api/v1/daemon", &daemon, &error) < 0
               ? NAN
               : member_number(daemon, "interval_seconds");
}

void doctor_check_polls(Doctor *doctor)
{
    Report *report = &doctor->report;
    double age, polls, missed;

    if (!doctor_require_metric(doctor, "memmond_snapshot_age_seconds", &age) ||
        !doctor_require_metric(doctor, "memmond_polls_total", &polls) ||
        !doctor_require_metric(doctor, "memmond_missed_polls_total", &missed))
        return;
    double interval = poll_interval(doctor);

    if (age > STALE_AFTER_SECONDS && isnan(interval)) {
        report_add(report, VERDICT_UNKNOWN, "the latest was %s ago, and the interval is not known",
                   format_duration(age).text);
    } else if (age > STALE_AFTER_SECONDS && age > STALE_AFTER_POLLS * interval) {
        report_add(report, VERDICT_PROBLEM, "the figures are stale: the latest poll was %s ago",
                   format_duration(age).text);
        report_remedy(report, "Look at the daemon's log, and restart it%s",
                      doctor_is_service(doctor) ? ":" : ".");
        if (doctor_is_service(doctor))
            report_command(report, "sudo journalctl -u memmond -n 20 && sudo systemctl restart memmond");
    } else if (missed >= MIN_MISSED_POLLS && missed > MAX_MISSED_SHARE * (polls + missed)) {
        report_add(report, VERDICT_PROBLEM, "the daemon was too late for %.0f of %.0f polls", missed,
                   polls + missed);
        report_remedy(report, "Unless it was paused or the host slept, give it more CPU, or raise interval:");
        report_command(report, "sudoedit %s", shell_word(SYSCONFDIR "/memmond/memmond.yml").text);
    } else {
        report_add(report, VERDICT_OK, "the latest was %s ago", format_duration(age).text);
    }
}

void doctor_check_settings(Doctor *doctor)
{
    Report *report = &doctor->report;
    ShellWord program = shell_word(SBINDIR "/memmond");
    double loaded;

    if (!doctor_require_metric(doctor, "memmond_config_last_reload_successful", &loaded))
        return;
    if (loaded != 0) {
        report_add(report, VERDICT_OK, "loaded");
        return;
    }
    report_add(report, VERDICT_PROBLEM, "the latest reload failed, so the old settings still apply");
    report_remedy(report, "This names the fault, and reloads once it is mended (add %s):",
                  doctor_is_service(doctor) ? "--web.config.file if the daemon has it"
                                            : "--config.file and --web.config.file if the daemon has them");
    if (doctor_is_service(doctor))
        report_command(report, "%s --check-config && sudo systemctl reload memmond", program.text);
    else if (listed_pid(doctor->daemon) > 0)
        report_command(report, "%s --check-config && kill -HUP %d", program.text, listed_pid(doctor->daemon));
    else
        report_command(report, "%s --check-config && kill -HUP PID", program.text);
}

static void report_failing_saves(Doctor *doctor, bool state, bool incidents)
{
    Report *report = &doctor->report;

    report_add(report, VERDICT_PROBLEM, "the daemon cannot save %s, so a restart would lose %s",
               !incidents ? "its state"
               : state    ? "its state or incidents"
                          : "incidents",
               !incidents ? "the forecasts"
               : state    ? "the forecasts and new incidents"
                          : "the new ones");
    report_remedy(report,
                  "Its log names the folder and the cause. Mend that, and it saves without a restart%s",
                  doctor_is_service(doctor) ? ":" : ".");
    if (doctor_is_service(doctor))
        report_command(report, "sudo journalctl -u memmond -p warning -n 20");
}

static void report_missing_sockets(Doctor *doctor)
{
    report_add(&doctor->report, VERDICT_PROBLEM,
               "a socket of the daemon has been removed, so agents or memmon cannot connect");
    if (doctor_is_service(doctor))
        advise_new_sockets(&doctor->report);
    else
        report_remedy(&doctor->report, "Its log says why it cannot make the socket again.");
}

void doctor_check_files(Doctor *doctor)
{
    double state, incidents;

    if (!doctor_require_metric(doctor, "memmond_save_failing{file=\"state\"}", &state) ||
        !doctor_require_metric(doctor, "memmond_save_failing{file=\"incidents\"}", &incidents))
        return;
    bool sockets_missing = doctor_metric(doctor, "memmond_missing_sockets") > 0;
    if (sockets_missing)
        report_missing_sockets(doctor);
    if (state != 0 || incidents != 0) {
        report_failing_saves(doctor, state != 0, incidents != 0);
    } else if (doctor_metric(doctor, "memmond_save_failing{file=\"history\"}") > 0) {
        report_add(&doctor->report, VERDICT_PROBLEM, "the daemon cannot save its history");
        report_remedy(&doctor->report, "Its log names the cause. Mend that, and it saves without a restart.");
    } else if (!sockets_missing) {
        report_add(&doctor->report, VERDICT_OK, "the state, incidents and history can be saved");
    }
    if (doctor_metric(doctor, "memmond_notifications_waiting") > 0 &&
        doctor_metric(doctor, "memmond_notification_failures_total") > 0) {
        report_add(&doctor->report, VERDICT_PROBLEM, "messages wait for a receiver that does not take them");
        report_remedy(&doctor->report, "This says which, and why:");
        report_command(&doctor->report, "sudo memmon notify --test");
    }
}
