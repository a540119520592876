#include "incident/announce.h"

#include <stdio.h>

#include "base/log-queue.h"
#include "base/log.h"
#include "base/units.h"
#include "incident/json.h"

void incident_describe(Buffer *line, const IncidentSummary *event)
{
    static const char *const fates[] = {
        [INCIDENT_OOM_KILL] = "killed for lack of memory",
        [INCIDENT_JVM_OOM] = "raised an OutOfMemoryError",
        [INCIDENT_CRITICAL_ALERT] = "is close to its limit",
        [INCIDENT_STALL] = "keeps waiting for memory",
        [INCIDENT_OOM_EXIT] = "exited at its own limit",
    };
    const char *path = event->cgroup;

    if (event->pid != 0)
        buffer_printf(line, "%s (PID %d)", event->program, event->pid);
    else
        buffer_append_text(line, event->kind == INCIDENT_OOM_KILL ? "an unknown process" : "something");
    if (!pod_names_describe(&event->names, " in ", line) && path[0])
        buffer_printf(line, " in %s", path);
    buffer_printf(line, " %s%s%s", event->kind == INCIDENT_OOM_KILL ? "was " : "",
                  event->certainty == VICTIM_INFERRED ? "probably " : "", fates[event->kind]);
    if (event->killer && event->killer[0] && !streq(event->killer, killer_names[KILLER_KERNEL]))
        buffer_printf(line, " by %s", event->killer);
    if (!isnan(event->limit_bytes))
        buffer_printf(line, "; the %s limit is %s",
                      event->pool && event->pool[0] ? event->pool
                                                    : limit_name_in_words(event->limit_kind ?: "memory"),
                      format_size(event->limit_bytes).text);
}

void announce_incident(const IncidentSummary *event, unsigned count, const char *id)
{
    CLEANUP(buffer_done) Buffer raw = { 0 }, pid = { 0 }, limit = { 0 };
    int priority = event->kind == INCIDENT_CRITICAL_ALERT ? LOG_NOTICE : LOG_ERR;
    char number[16];

    buffer_printf(&raw, "incident: %s: ", incident_kind_names[event->kind]);
    incident_describe(&raw, event);
    if (id)
        buffer_printf(&raw, "; see memmon incidents %s", id);
    snprintf(number, sizeof number, "%u", count);
    if (event->pid != 0)
        buffer_printf(&pid, "%d", event->pid);
    if (!isnan(event->limit_bytes))
        buffer_append_number(&limit, event->limit_bytes, 0);

    const LogField entry[] = {
        { "MESSAGE_ID", INCIDENT_MESSAGE_ID },
        { "SYSLOG_IDENTIFIER", "memmond" },
        { "MEMMOND_INCIDENT", id ? id : "" },
        { "MEMMOND_KIND", incident_kind_names[event->kind] },
        { "MEMMOND_KILLER", event->killer ?: "" },
        { "MEMMOND_VICTIM", certainty_names[event->certainty] },
        { "MEMMOND_COUNT", number },
        { "MEMMOND_PID", buffer_text(&pid) },
        { "MEMMOND_COMM", event->comm },
        { "MEMMOND_PROGRAM", event->program },
        { "MEMMOND_GROUP", event->group },
        { "MEMMOND_UNIT", event->unit },
        { "MEMMOND_CGROUP", event->cgroup },
        { "MEMMOND_POD_NAMESPACE", event->names.pod_namespace ?: "" },
        { "MEMMOND_POD_NAME", event->names.pod_name ?: "" },
        { "MEMMOND_CONTAINER_NAME", event->names.container_name ?: "" },
        { "MEMMOND_LIMIT_BYTES", buffer_text(&limit) },
    };
    const char *message = raw.failed ? "incident: there is no memory to describe it" : buffer_text(&raw);
    log_queue_entry(priority, message, entry, ARRAY_SIZE(entry));
}
