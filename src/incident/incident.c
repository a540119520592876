#include "incident/incident.h"

#include "base/units.h"

/* Twice the longest that Kubernetes waits before a restart. */
#define LOOP_SECONDS (10 * MINUTE_SECONDS)

/* Of the kills of one moment the first is the largest. A process may go on raising errors for hours. */
#define SAME_MOMENT_SECONDS 0.5
#define SAME_PROCESS_SECONDS 60

#define TEXTS_OF(s) \
    { \
        &(s)->comm, &(s)->group, &(s)->unit, &(s)->container_id, &(s)->pod_uid, &(s)->cgroup, \
            &(s)->limit_kind, &(s)->limit_cgroup, &(s)->oom_error, &(s)->later_members \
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

static Buffer copy_part(const Buffer *part)
{
    Buffer copy = { 0 };

    if (part->data)
        buffer_append(&copy, part->data, part->length);
    return copy;
}

Incident *incident_copy(const Incident *incident)
{
    CLEANUP(incident_freep) Incident *copy = malloc(sizeof *copy);
    const Evidence *evidence = &incident->evidence;

    if (!copy)
        return NULL;
    *copy = *incident;
    copy->summary = incident_summary_copy(incident->summary);
    copy->evidence.facts = copy_part(&evidence->facts);
    copy->evidence.neighbours = copy_part(&evidence->neighbours);
    for (HeapView view = 0; view < VIEW_COUNT; view++)
        copy->evidence.heap[view] = copy_part(&evidence->heap[view]);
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

void evidence_done(Evidence *evidence)
{
    buffer_done(&evidence->facts);
    buffer_done(&evidence->neighbours);
    for (HeapView view = 0; view < VIEW_COUNT; view++)
        buffer_done(&evidence->heap[view]);
}

bool evidence_failed(const Evidence *evidence)
{
    bool failed = evidence->facts.failed || evidence->neighbours.failed;

    for (HeapView view = 0; view < VIEW_COUNT; view++)
        failed |= evidence->heap[view].failed;
    return failed;
}

size_t incident_estimate_bytes(const Incident *incident)
{
    const Evidence *evidence = &incident->evidence;
    /* The margin is for keys and figures. */
    size_t bytes = 512 + text_bytes(incident->summary) + evidence->facts.length + evidence->neighbours.length;

    for (HeapView view = 0; view < VIEW_COUNT; view++)
        bytes += evidence->heap[view].length;
    return bytes;
}

/* A pod's containers get new cgroups at each restart. */
static const char *place_of(const IncidentSummary *summary)
{
    return summary->pod_uid && summary->pod_uid[0] ? summary->pod_uid : summary->cgroup ?: "";
}

bool incident_matches(const Incident *incident, const IncidentSummary *event)
{
    const IncidentSummary *known = incident->summary;

    /* One from before the clock was set back must not hide the loop. */
    return incident->time <= event->time + LOOP_SECONDS && known->kind == event->kind &&
           streq(place_of(known), place_of(event)) &&
           (!event->comm || !event->comm[0] || !known->comm[0] || streq(known->comm, event->comm));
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
    return fabs(event->time - known->time) >=
           (known->pid == event->pid ? SAME_PROCESS_SECONDS : SAME_MOMENT_SECONDS);
}
