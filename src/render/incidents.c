#include "render/incidents.h"

#include "model/kill.h"

static void render_group(Exposition *exposition, const char *group, const IncidentCounts *counted)
{
    CLEANUP(buffer_done) Buffer labels = { 0 };

    for (IncidentKind kind = 0; kind < INCIDENT_KINDS; kind++) {
        buffer_clear(&labels);
        exposition_append_label(&labels, 0, "kind", incident_kind_names[kind]);
        exposition_append_label(&labels, 0, "group", group);
        exposition->output->failed |= labels.failed;
        exposition_sample(exposition, buffer_text(&labels), counted ? (double)counted->counts[kind] : 0, 0);
    }
}

/* increase() cannot see a series appear with 1, so each group that has series has these from the start. */
void render_incident_counts(Exposition *exposition, const Model *model)
{
    const Hashmap *by_group = &model->incident_counts_by_group;
    const IncidentCounts *counted;
    const Group *group;

    exposition_family(exposition, "memmond_incidents_total",
                      "OOM kills, OutOfMemoryErrors and critical alerts.");
    if (!hashmap_get_name(by_group, ""))
        render_group(exposition, "", NULL);
    HASHMAP_FOREACH (counted, by_group)
        render_group(exposition, counted->group, counted);
    SUBJECT_FOREACH (group, model, SUBJECT_GROUP)
        if (group->subject.exported && !hashmap_get_name(by_group, group->name))
            render_group(exposition, group->name, NULL);
}
