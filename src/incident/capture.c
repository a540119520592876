#include "incident/capture.h"

#include <stdio.h>

#include "incident/announce.h"

static void naming_done(Naming *naming)
{
    evidence_done(&naming->facts);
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

static int render_evidence(const Recorder *recorder, const Naming *naming, Evidence *evidence)
{
    *evidence = evidence_copy(&naming->facts);
    heap_views_render(&naming->views, recorder->symbols, evidence);
    return evidence_failed(evidence) ? -ENOMEM : 0;
}

/* Returns the incident, which is `loop` if there is one, or NULL when out of memory. */
static Incident *store_evidence(Recorder *recorder, const Cause *cause, IncidentSummary *event,
                                Incident *loop)
{
    CLEANUP(naming_done) Naming naming = { .ticket = 0 };
    CLEANUP(evidence_done) Evidence evidence = { 0 };
    Naming *slot = loop ? find_naming(recorder, loop->id) : NULL;

    heap_views_take(&naming.views, recorder->agents, cause->process);
    if (cause->process && cause->process->agents && !naming.views.profile)
        recorder->model->health.bound_hits[BOUND_MEMORY]++;
    event->has_heap = naming.views.profile;
    evidence_render_facts(recorder->model, cause, &naming.facts);
    if (naming.views.profile)
        naming.ticket = symbols_request(recorder->symbols, naming.views.profile);
    naming.asks_again = naming.views.profile && symbols_have_gaps(recorder->symbols);
    bool pending = (naming.asks_again || !symbols_are_ready(recorder->symbols, naming.ticket)) &&
                   (slot || find_naming(recorder, ""));
    if (render_evidence(recorder, &naming, &evidence) < 0)
        return NULL;

    Incident *incident = archive_put(recorder->archive, loop, event, cause->count, &evidence, pending);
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
    IncidentSummary event = evidence_summarize(cause);
    Incident *loop = archive_find_repeated(recorder->archive, &event), *incident = NULL;

    /* It would hear of kills in the whole host, and know none of the victims. */
    if (recorder->model->settings->follow_pid != 0)
        return;
    reserve_release(&recorder->reserve);
    incident_counts_add(recorder->model, cause->group, cause->kind, cause->count);
    if ((!loop || incident_is_outdated_by(loop, &event)) &&
        !(incident = store_evidence(recorder, cause, &event, loop)))
        recorder->model->health.bound_hits[BOUND_MEMORY]++;
    if (!incident && (incident = loop))
        archive_count(recorder->archive, loop, cause->count, event.time);
    announce_incident(&event, cause->count, incident ? incident->id : NULL);
}

static void finish_naming(Recorder *recorder, Naming *naming)
{
    CLEANUP(evidence_done) Evidence evidence = { 0 };
    Incident *incident = archive_find(recorder->archive, naming->id);

    if (incident && render_evidence(recorder, naming, &evidence) < 0)
        return; /* until the next poll */
    if (incident)
        archive_amend(recorder->archive, incident, &evidence, false);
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
