#include "render/incidents.h"

#include "model/kill.h"

/* Of groups that span units, as shells do. */
enum {
    MAX_FURTHER_UNITS = 100
};

typedef struct Written {
    Hashmap pairs;  /* by incident_counts_key() */
    Hashmap groups; /* by the same, with no unit */
} Written;

static void render_pair(Exposition *exposition, Written *written, const char *group, const char *unit,
                        const IncidentCounts *counted)
{
    CLEANUP(buffer_done) Buffer labels = { 0 };
    uint64_t key = incident_counts_key(group, unit), group_key = incident_counts_key(group, "");

    if (hashmap_get(&written->pairs, key))
        return;
    exposition->output->failed |=
        hashmap_put(&written->pairs, key, written) < 0 ||
        (!hashmap_get(&written->groups, group_key) && hashmap_put(&written->groups, group_key, written) < 0);
    for (IncidentKind kind = 0; kind < INCIDENT_KINDS; kind++) {
        buffer_clear(&labels);
        exposition_append_label(&labels, 0, "kind", incident_kind_names[kind]);
        exposition_append_label(&labels, 0, "group", group);
        exposition_append_label(&labels, 0, "unit", unit);
        exposition->output->failed |= labels.failed;
        exposition_sample(exposition, buffer_text(&labels), counted ? (double)counted->counts[kind] : 0, 0);
    }
}

static bool has_series(const Written *written, const Group *group)
{
    return hashmap_get(&written->groups, incident_counts_key(group->name, ""));
}

/* increase() cannot see a series appear with 1, so each group that has series has these from the start, in
 * each unit of its members. */
void render_incident_counts(Exposition *exposition, const Model *model)
{
    const IncidentCounts *counted;
    const Process *process;
    const Group *group;
    Written written = { 0 };

    exposition_family(exposition, "memmond_incidents_total",
                      "OOM kills and exits, OutOfMemoryErrors, critical alerts and stalls.");
    HASHMAP_FOREACH (counted, &model->incident_counts_by_group)
        render_pair(exposition, &written, counted->group, counted->unit, counted);
    render_pair(exposition, &written, "", "", NULL);

    size_t further = written.pairs.count - written.groups.count + MAX_FURTHER_UNITS;
    SUBJECT_FOREACH (process, model, SUBJECT_PROCESS)
        if ((group = process->group) && group->subject.exported &&
            (written.pairs.count - written.groups.count < further || !has_series(&written, group)))
            render_pair(exposition, &written, group->name, process_unit(process), NULL);
    SUBJECT_FOREACH (group, model, SUBJECT_GROUP)
        if (group->subject.exported && !has_series(&written, group))
            render_pair(exposition, &written, group->name, "", NULL);
    hashmap_done(&written.pairs);
    hashmap_done(&written.groups);
}
