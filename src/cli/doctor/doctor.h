/* What the checks of memmon doctor share. Each check adds one or more findings to the report. */
#pragma once

#include "cli/client/client.h"
#include "cli/doctor/report.h"

typedef struct Doctor {
    Report report;
    Client *client;
    Buffer metrics;
    const cJSON *processes; /* the daemon's list, largest first */
    const cJSON *daemon;    /* its own entry there, or NULL */
    bool has_helper;
} Doctor;

/* The first returns whether a daemon answered, and leaves its metrics. */
bool doctor_check_daemon(Doctor *doctor);
void doctor_check_polls(Doctor *doctor);
void doctor_check_settings(Doctor *doctor);
void doctor_check_files(Doctor *doctor);
void doctor_check_helper(Doctor *doctor);

void doctor_check_processes(Doctor *doctor);
void doctor_check_cgroups(Doctor *doctor);
void doctor_check_kills(Doctor *doctor);
void doctor_check_pss(Doctor *doctor);
void doctor_check_jvms(Doctor *doctor);
void doctor_check_agents(Doctor *doctor);
void doctor_check_symbols(Doctor *doctor);

/* A series of the daemon's, by its name and labels as they are written; NAN if there is none. */
double doctor_metric(const Doctor *doctor, const char *series);

/* The same, but a missing series is reported as a check that could not be made. */
bool doctor_require_metric(Doctor *doctor, const char *series, double *ret);

ProcessNames doctor_processes_with(const Doctor *doctor, const char *key, const char *value);
const cJSON *doctor_find_daemon(const Doctor *doctor);

/* Whether the daemon runs under the shipped unit, which decides how it is mended. */
bool doctor_is_service(const Doctor *doctor);

/* The remedy for a lack of privilege: a helper, or more capabilities for it. */
void doctor_advise_privilege(Doctor *doctor);
