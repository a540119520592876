/* Whoever runs doctor after a kill should not read that all is well. */
#include "base/clock.h"
#include "base/text.h"
#include "cli/doctor/doctor.h"

void doctor_check_kills(Doctor *doctor)
{
    CLEANUP(cJSON_Deletep) cJSON *list = NULL;
    const cJSON *incident, *latest = NULL;
    double count = 0;
    Error error;

    if (client_get(doctor->client, "/api/v1/incidents", &list, &error) < 0) {
        report_add(&doctor->report, VERDICT_UNKNOWN, "%s", error.message);
        return;
    }
    cJSON_ArrayForEach (incident, member(list, "incidents"))
        if (member_text(incident, "victim") &&
            member_number(incident, "time") > clock_seconds(CLOCK_REALTIME) - HOUR_SECONDS) {
            count += member_or_zero(incident, "count");
            latest = latest ?: incident;
        }
    if (!latest) {
        report_add(&doctor->report, VERDICT_OK, "nothing has died for lack of memory in the last hour");
        return;
    }
    report_add(&doctor->report, VERDICT_PROBLEM,
               "%.0f %s for lack of memory in the last hour, the latest %s at %s (killer: %s)", count,
               plural(count, "process has died", "processes have died"),
               member_text(latest, "program") ?: "an unknown one",
               format_local_time(member_number(latest, "time"), false).text,
               member_text(latest, "killer") ?: "its own limit");
    report_remedy(&doctor->report, "To see what happened:");
    report_command(&doctor->report, "memmon incidents");
}
