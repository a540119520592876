#include "render/incidents.h"

#include "model/incident.h"

static void render_group(Exposition *exposition, const char *group, const Tally *tally)
{
    CLEANUP(buffer_done) Buffer labels = { 0 };

    for (IncidentKind kind = 0; kind < INCIDENT_KINDS; kind++) {
        buffer_clear(&labels);
        exposition_append_label(&labels, 0, "kind", incident_kind_names[kind]);
        exposition_append_label(&labels, 0, "group", group);
        exposition->output->failed |= labels.failed;
        exposition_sample(exposition, buffer_text(&labels), tally ? (double)tally->counts[kind] : 0, 0);
    }
}

/* increase() cannot see a series appear with 1, so each group that has series has these from the start. */
void render_incident_counts(Exposition *exposition, const Model *model)
{
    const Hashmap *tallies = &model->tally_by_group;
    const Tally *tally;
    const Group *group;

    exposition_family(exposition, "memmond_incidents_total",
                      "OOM kills, OutOfMemoryErrors and critical alerts.");
    if (!hashmap_get_name(tallies, ""))
        render_group(exposition, "", NULL);
    HASHMAP_FOREACH (tally, tallies)
        render_group(exposition, tally->group, tally);
    SUBJECT_FOREACH (group, model, SUBJECT_GROUP)
        if (group->subject.exported && !hashmap_get_name(tallies, group->name))
            render_group(exposition, group->name, NULL);
}
