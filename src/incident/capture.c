#include "incident/capture.h"

#include <stdio.h>

#include "base/text.h"
#include "incident/announce.h"

void snapshot_done(Snapshot *snapshot)
{
    evidence_done(&snapshot->facts);
    heap_views_done(&snapshot->views);
}

static void naming_done(Naming *naming)
{
    snapshot_done(&naming->snapshot);
    *naming = (Naming){ .ticket = 0 };
}

static Naming *find_naming(IncidentCapture *capture, const char *id)
{
    for (int i = 0; i < MAX_NAMINGS; i++)
        if (streq(capture->namings[i].id, id))
            return &capture->namings[i];
    return NULL;
}

static int render_evidence(const IncidentCapture *capture, const Naming *naming, Evidence *evidence)
{
    *evidence = evidence_copy(&naming->snapshot.facts);
    heap_views_render(&naming->snapshot.views, capture->symbols, evidence);
    return evidence_failed(evidence) ? -ENOMEM : 0;
}

void capture_take(IncidentCapture *capture, const Cause *cause, Snapshot *snapshot)
{
    reserve_release(&capture->reserve);
    heap_views_take(&snapshot->views, capture->agents, cause);
    if (cause->process && cause->process->agents && !snapshot->views.profile)
        capture->model->health.bound_hits[BOUND_MEMORY]++;
    evidence_render_facts(capture->model, cause, &snapshot->facts);
}

/* Takes over the snapshot. Returns the incident, which is `loop` if there is one, or NULL when out of memory.
 */
static Incident *store_evidence(IncidentCapture *capture, IncidentSummary *event, unsigned count,
                                Snapshot *snapshot, Incident *loop)
{
    CLEANUP(naming_done) Naming naming = { .snapshot = *snapshot };
    CLEANUP(evidence_done) Evidence evidence = { 0 };
    Naming *slot = loop ? find_naming(capture, loop->id) : NULL;
    Profile *profile = snapshot->views.profile;

    *snapshot = (Snapshot){ 0 };
    event->has_heap = profile;
    if (profile)
        naming.ticket = symbols_request(capture->symbols, profile);
    naming.asks_again = profile && symbols_have_gaps(capture->symbols);
    bool pending = (naming.asks_again || !symbols_are_ready(capture->symbols, naming.ticket)) &&
                   (slot || find_naming(capture, ""));
    if (render_evidence(capture, &naming, &evidence) < 0)
        return NULL;

    Incident *incident = incident_store_put(capture->incident_store, loop, event, count, &evidence, pending);
    if (incident && slot)
        naming_done(slot);
    if (incident && pending && (slot = find_naming(capture, ""))) {
        snprintf(naming.id, sizeof naming.id, "%s", incident->id);
        *slot = naming;
        naming = (Naming){ .ticket = 0 };
    }
    return incident;
}

static void publish_death(const Model *model, const IncidentSummary *summary)
{
    int killer = summary->killer ? text_find(summary->killer, killer_names, KILLERS) : -1;
    Event event = { EVENT_DEATH, .death = { .process.pid = summary->pid,
                                            .killer = killer < 0 ? NULL : killer_names[killer],
                                            .is_sure = summary->certainty != VICTIM_INFERRED } };

    snprintf(event.death.process.comm, EVENT_COMM_SIZE, "%s", summary->program);
    snprintf(event.death.cgroup, sizeof event.death.cgroup, "%s", summary->cgroup);
    events_publish(&model->events, &event);
}

void capture_record_taken(IncidentCapture *capture, IncidentSummary *event, unsigned count,
                          Snapshot *snapshot)
{
    Incident *loop = incident_store_find_repeated(capture->incident_store, event), *incident = NULL;

    reserve_release(&capture->reserve);
    incident_counts_add(capture->model, event->group, event->unit ?: "", event->kind, count);
    if ((!loop || incident_is_outdated_by(loop, event)) &&
        !(incident = store_evidence(capture, event, count, snapshot, loop)))
        capture->model->health.bound_hits[BOUND_MEMORY]++;
    if (!incident && (incident = loop))
        incident_store_count(capture->incident_store, loop, count, event->time);
    announce_incident(event, count, incident ? incident->id : NULL);
    if (incident) {
        Event stored = { EVENT_INCIDENT, .count = count };

        snprintf(stored.text, sizeof stored.text, "%s", incident->id);
        events_publish(&capture->model->events, &stored);
    }
    if (incident_is_death(event->kind))
        publish_death(capture->model, event);
}

void capture_record(IncidentCapture *capture, const Cause *cause)
{
    CLEANUP(snapshot_done) Snapshot snapshot = { 0 };
    IncidentSummary event = evidence_summarize(cause);
    const Incident *loop = incident_store_find_repeated(capture->incident_store, &event);

    if (!loop || incident_is_outdated_by(loop, &event))
        capture_take(capture, cause, &snapshot);
    capture_record_taken(capture, &event, cause->count, &snapshot);
}

static void finish_naming(IncidentCapture *capture, Naming *naming)
{
    CLEANUP(evidence_done) Evidence evidence = { 0 };
    Incident *incident = incident_store_find(capture->incident_store, naming->id);

    if (incident && render_evidence(capture, naming, &evidence) < 0)
        return; /* until the next poll */
    if (incident)
        incident_store_amend(capture->incident_store, incident, &evidence, false);
    naming_done(naming);
}

/* Names that a shortage has cost are asked for again, once the cache has started afresh. */
static bool has_names(Symbols *symbols, Naming *naming)
{
    if (naming->asks_again && !symbols_have_gaps(symbols))
        naming->ticket = symbols_request(symbols, naming->snapshot.views.profile);
    naming->asks_again = symbols_have_gaps(symbols);
    return !naming->asks_again && symbols_are_ready(symbols, naming->ticket);
}

void capture_update(IncidentCapture *capture)
{
    for (Naming *naming = capture->namings; naming < capture->namings + MAX_NAMINGS; naming++)
        if (naming->id[0] && has_names(capture->symbols, naming))
            finish_naming(capture, naming);
    reserve_fill(&capture->reserve);
}

void capture_done(IncidentCapture *capture)
{
    for (Naming *naming = capture->namings; naming < capture->namings + MAX_NAMINGS; naming++) {
        if (naming->id[0])
            finish_naming(capture, naming);
        naming_done(naming);
    }
    reserve_release(&capture->reserve);
}
