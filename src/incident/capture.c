#include "incident/capture.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/units.h"
#include "incident/announce.h"

/* Twice the longest that Kubernetes waits before a restart. */
#define LOOP_SECONDS (10 * MINUTE_SECONDS)

/* Of the kills of one moment the first is the largest. A JVM may go on raising errors for hours. */
#define SAME_MOMENT_SECONDS 0.5
#define SAME_PROCESS_SECONDS 60

static void naming_done(Naming *naming)
{
    buffer_done(&naming->facts);
    heap_views_done(&naming->views);
    *naming = (Naming){ .ticket = 0 };
}

static Naming *find_naming(Recorder *recorder, const char *id)
{
    for (int i = 0; i < MAX_NAMINGS; i++)
        if (streq(recorder->namings[i].id, id))
            return &recorder->namings[i];
    return NULL;
}

/* A pod's containers get new cgroups at each restart. */
static const char *place_of(const Cause *cause)
{
    const Placement *placement = cause_placement(cause);

    return placement && placement->workload.pod_uid[0] ? placement->workload.pod_uid
                                                       : cause_cgroup_path(cause);
}

/* The first death of a process that had run for long stays apart from the loop that follows, since it alone
 * shows how the memory grew. */
static Incident *find_loop(const Recorder *recorder, const Cause *cause, double unix_time)
{
    /* One from before the clock was set back must not hide the loop. */
    Incident *last = archive_find_last(recorder->archive, cause->kind, cause->comm, place_of(cause),
                                       unix_time + LOOP_SECONDS);

    if (!last || unix_time - last->time > LOOP_SECONDS)
        return NULL;
    return last->pid == cause->pid || unix_time - last->time < SAME_MOMENT_SECONDS ||
                   !(last->age_seconds > LOOP_SECONDS)
               ? last
               : NULL;
}

static bool tells_more(const Incident *loop, const Cause *cause, double unix_time)
{
    if (cause->process && isnan(loop->age_seconds))
        return true;
    if ((!cause->process && !isnan(loop->age_seconds)) || (cause->pid == 0 && loop->pid != 0))
        return false;
    return fabs(unix_time - loop->evidence_time) >=
           (loop->pid == cause->pid ? SAME_PROCESS_SECONDS : SAME_MOMENT_SECONDS);
}

static int render_body(const Recorder *recorder, const Naming *naming, bool symbols_pending, Buffer *body)
{
    buffer_append(body, naming->facts.data, naming->facts.length);
    heap_views_render(&naming->views, recorder->symbols, symbols_pending, body);
    return naming->facts.failed || body->failed ? -ENOMEM : 0;
}

/* Returns the incident, which is `loop` if there is one, or NULL when out of memory. */
static Incident *file_evidence(Recorder *recorder, const Cause *cause, Incident *loop, double unix_time)
{
    CLEANUP(naming_done) Naming naming = { .ticket = 0 };
    CLEANUP(buffer_done) Buffer head = { 0 }, body = { 0 };
    Naming *slot = loop ? find_naming(recorder, loop->id) : NULL;

    heap_views_take(&naming.views, recorder->agents, cause->process);
    if (cause->process && cause->process->agents && !naming.views.profile)
        recorder->model->health.bound_hits[BOUND_MEMORY]++;
    evidence_render_head(cause, naming.views.profile, &head);
    evidence_render_facts(recorder->model, cause, &naming.facts);
    if (naming.views.profile)
        naming.ticket = symbols_request(recorder->symbols, naming.views.profile);
    naming.asks_again = naming.views.profile && symbols_have_gaps(recorder->symbols);
    bool pending = (naming.asks_again || !symbols_are_ready(recorder->symbols, naming.ticket)) &&
                   (slot || find_naming(recorder, ""));
    if (head.failed || render_body(recorder, &naming, pending, &body) < 0)
        return NULL;

    IncidentFacts facts = { cause->kind,
                            cause->pid,
                            cause_owner(cause),
                            cause->comm,
                            place_of(cause),
                            unix_time,
                            cause->process ? clock_since_boot() - cause->process->start_time : NAN };
    Incident *incident = archive_put(recorder->archive, loop, &facts, cause->count, &head, &body);
    if (incident && slot)
        naming_done(slot);
    if (incident && pending && (slot = find_naming(recorder, ""))) {
        snprintf(naming.id, sizeof naming.id, "%s", incident->id);
        *slot = naming;
        naming = (Naming){ .ticket = 0 };
    }
    return incident;
}

void recorder_record(const Cause *cause, void *context)
{
    Recorder *recorder = context;
    double unix_time = clock_seconds(CLOCK_REALTIME);
    Incident *loop = find_loop(recorder, cause, unix_time), *incident = NULL;

    reserve_release(&recorder->reserve);
    incident_counts_add(recorder->model, cause->group, cause->kind, cause->count);
    if ((!loop || tells_more(loop, cause, unix_time)) &&
        !(incident = file_evidence(recorder, cause, loop, unix_time)))
        recorder->model->health.bound_hits[BOUND_MEMORY]++;
    if (!incident && (incident = loop))
        archive_count(recorder->archive, loop, cause->count, unix_time);
    announce_incident(cause, incident ? incident->id : NULL);
}

static void finish_naming(Recorder *recorder, Naming *naming)
{
    CLEANUP(buffer_done) Buffer body = { 0 };
    Incident *incident = archive_find(recorder->archive, naming->id);

    if (incident && render_body(recorder, naming, false, &body) < 0)
        return; /* until the next poll */
    if (incident)
        archive_amend(recorder->archive, incident, &body);
    naming_done(naming);
}

/* Names that a shortage has cost are asked for again, once the cache has started afresh. */
static bool has_names(Symbols *symbols, Naming *naming)
{
    if (naming->asks_again && !symbols_have_gaps(symbols))
        naming->ticket = symbols_request(symbols, naming->views.profile);
    naming->asks_again = symbols_have_gaps(symbols);
    return !naming->asks_again && symbols_are_ready(symbols, naming->ticket);
}

void recorder_tend(Recorder *recorder)
{
    for (Naming *naming = recorder->namings; naming < recorder->namings + MAX_NAMINGS; naming++)
        if (naming->id[0] && has_names(recorder->symbols, naming))
            finish_naming(recorder, naming);
    reserve_fill(&recorder->reserve);
}

void recorder_done(Recorder *recorder)
{
    for (Naming *naming = recorder->namings; naming < recorder->namings + MAX_NAMINGS; naming++) {
        if (naming->id[0])
            finish_naming(recorder, naming);
        naming_done(naming);
    }
    reserve_release(&recorder->reserve);
}
