#include "incident/incident.h"

#include "base/units.h"

/* Twice the longest that Kubernetes waits before a restart. */
#define LOOP_SECONDS (10 * MINUTE_SECONDS)

/* Of the kills of one moment the first is the largest. A process may go on raising errors for hours. */
#define SAME_MOMENT_SECONDS 0.5
#define SAME_PROCESS_SECONDS 60

/* From the kill of a worker until its service has been stopped. */
#define TOGETHER_SECONDS 10

#define TEXTS_OF(s) \
    { \
        &(s)->comm, &(s)->program, &(s)->pool, &(s)->group, &(s)->unit, &(s)->container_id, &(s)->pod_uid, \
            &(s)->cgroup, &(s)->limit_kind, &(s)->limit_cgroup, &(s)->oom_error, &(s)->killer, \
            &(s)->later_members, &(s)->names.pod_namespace, &(s)->names.pod_name, &(s)->names.container_name \
    }

static size_t text_bytes(const IncidentSummary *summary)
{
    const char *const *texts[] = TEXTS_OF(summary);
    size_t bytes = 0;

    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        bytes += strlen(*texts[i] ?: "") + 1;
    return bytes;
}

IncidentSummary *incident_summary_copy(const IncidentSummary *summary)
{
    IncidentSummary *copy = malloc(sizeof *copy + text_bytes(summary));

    if (!copy)
        return NULL;
    *copy = *summary;

    const char **texts[] = TEXTS_OF(copy);
    char *next = (char *)(copy + 1);
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
        const char *text = *texts[i] ?: "";

        *texts[i] = next;
        next = stpcpy(next, text) + 1;
    }
    return copy;
}

Incident *incident_copy(const Incident *incident)
{
    CLEANUP(incident_freep) Incident *copy = malloc(sizeof *copy);

    if (!copy)
        return NULL;
    *copy = *incident;
    copy->summary = incident_summary_copy(incident->summary);
    copy->evidence = evidence_copy(&incident->evidence);
    return copy->summary && !evidence_failed(&copy->evidence) ? TAKE_POINTER(copy) : NULL;
}

void incident_free(Incident *incident)
{
    if (!incident)
        return;
    free(incident->summary);
    evidence_done(&incident->evidence);
    free(incident);
}

Evidence evidence_copy(const Evidence *evidence)
{
    Evidence copy = *evidence;

    for (size_t i = 0; i < ARRAY_SIZE(copy.parts); i++) {
        const Buffer *part = &evidence->parts[i];

        copy.parts[i] = (Buffer){ .failed = part->failed };
        if (part->data)
            buffer_append(&copy.parts[i], part->data, part->length);
    }
    return copy;
}

bool evidence_failed(const Evidence *evidence)
{
    for (size_t i = 0; i < ARRAY_SIZE(evidence->parts); i++)
        if (evidence->parts[i].failed)
            return true;
    return false;
}

void evidence_move(Evidence *to, Evidence *from)
{
    evidence_done(to);
    *to = *from;
    *from = (Evidence){ 0 };
}

void evidence_done(Evidence *evidence)
{
    for (size_t i = 0; i < ARRAY_SIZE(evidence->parts); i++)
        buffer_done(&evidence->parts[i]);
}

size_t incident_estimate_bytes(const Incident *incident)
{
    size_t bytes = 512 + text_bytes(incident->summary); /* the margin is for keys and figures */

    for (size_t i = 0; i < ARRAY_SIZE(incident->evidence.parts); i++)
        bytes += incident->evidence.parts[i].length;
    return bytes;
}

/* A pod's containers get new cgroups at each restart. Of an evicted pod, only the name may be known. */
static const char *place_of(const IncidentSummary *summary)
{
    if (summary->pod_uid && summary->pod_uid[0])
        return summary->pod_uid;
    return summary->cgroup && summary->cgroup[0] ? summary->cgroup : summary->names.pod_name ?: "";
}

bool incident_matches(const Incident *incident, const IncidentSummary *event)
{
    const IncidentSummary *known = incident->summary;

    /* One from before the clock was set back must not hide the loop. */
    return incident->time <= event->time + LOOP_SECONDS && known->kind == event->kind &&
           streq(known->killer, event->killer ?: "") && streq(place_of(known), place_of(event)) &&
           (!event->program || !event->program[0] || !known->program[0] ||
            streq(known->program, event->program));
}

/* The first death of a process that had run for long stays apart from the loop that follows, since it alone
 * shows how the memory grew. */
bool incident_is_repeated_by(const Incident *incident, const IncidentSummary *event)
{
    double seconds = event->time - incident->time;

    return seconds <= LOOP_SECONDS &&
           (incident->summary->pid == event->pid || seconds < SAME_MOMENT_SECONDS ||
            !(incident->summary->age_seconds > LOOP_SECONDS));
}

bool incident_is_outdated_by(const Incident *incident, const IncidentSummary *event)
{
    const IncidentSummary *known = incident->summary;
    bool had_process = !isnan(known->age_seconds), has_process = !isnan(event->age_seconds);

    if (has_process != had_process)
        return has_process;
    if (event->pid == 0 && known->pid != 0)
        return false;
    /* A server's small master is often killed just after the worker that filled the limit, or just before. */
    if (known->pid != event->pid && fabs(event->time - known->time) < TOGETHER_SECONDS &&
        (event->consumption_bytes < known->consumption_bytes / 2 ||
         event->consumption_bytes > 2 * known->consumption_bytes))
        return event->consumption_bytes > known->consumption_bytes;
    return fabs(event->time - known->time) >=
           (known->pid == event->pid ? SAME_PROCESS_SECONDS : SAME_MOMENT_SECONDS);
}
