#include "incident/announce.h"

#include <stdio.h>

#include "base/log-queue.h"
#include "base/log.h"
#include "base/units.h"
#include "incident/evidence.h"

static void describe(Buffer *line, const Cause *cause, const char *id)
{
    static const char *const fates[] = {
        [INCIDENT_OOM_KILL] = "killed for lack of memory",
        [INCIDENT_JVM_OOM] = "raised an OutOfMemoryError",
        [INCIDENT_CRITICAL_ALERT] = "is close to its limit",
    };
    const char *path = cause_cgroup_path(cause);

    buffer_printf(line, "incident: %s: ", incident_kind_names[cause->kind]);
    if (cause->pid != 0)
        buffer_printf(line, "%s (PID %d)", cause->comm, cause->pid);
    else
        buffer_append_text(line, cause->kind == INCIDENT_OOM_KILL ? "an unknown process" : "something");
    buffer_printf(line, "%s%s %s%s", path[0] ? " in " : "", path,
                  cause->kind != INCIDENT_OOM_KILL      ? ""
                  : cause->certainty == VICTIM_INFERRED ? "was probably "
                                                        : "was ",
                  fates[cause->kind]);
    if (!isnan(cause->limit_bytes))
        buffer_printf(line, "; the %s limit is %s", limit_kind_name(cause->limit_kind),
                      format_size(cause->limit_bytes).text);
    if (id)
        buffer_printf(line, "; see memmon incidents %s", id);
}

void announce_incident(const Cause *cause, const char *id)
{
    CLEANUP(buffer_done) Buffer raw = { 0 }, pid = { 0 }, limit = { 0 };
    const Placement *placement = cause_placement(cause);
    int priority = cause->kind == INCIDENT_CRITICAL_ALERT ? LOG_NOTICE : LOG_ERR;
    char count[16];

    describe(&raw, cause, id);
    snprintf(count, sizeof count, "%u", cause->count);
    if (cause->pid != 0)
        buffer_printf(&pid, "%d", cause->pid);
    if (!isnan(cause->limit_bytes))
        buffer_append_number(&limit, cause->limit_bytes, 0);

    const LogField entry[] = {
        { "MESSAGE_ID", INCIDENT_MESSAGE_ID },
        { "SYSLOG_IDENTIFIER", "memmond" },
        { "MEMMOND_INCIDENT", id ? id : "" },
        { "MEMMOND_KIND", incident_kind_names[cause->kind] },
        { "MEMMOND_VICTIM", certainty_names[cause->certainty] },
        { "MEMMOND_COUNT", count },
        { "MEMMOND_PID", buffer_text(&pid) },
        { "MEMMOND_COMM", cause->comm },
        { "MEMMOND_GROUP", cause->group },
        { "MEMMOND_UNIT", placement ? placement->workload.unit : "" },
        { "MEMMOND_CGROUP", cause_cgroup_path(cause) },
        { "MEMMOND_LIMIT_BYTES", buffer_text(&limit) },
    };
    const char *message = raw.failed ? "incident: there is no memory to describe it" : buffer_text(&raw);
    log_queue_entry(priority, message, entry, ARRAY_SIZE(entry));
}
