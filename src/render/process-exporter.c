#include "render/process-exporter.h"

#include <errno.h>

#include "model/group.h"

typedef struct Series {
    const char *memtype;
    FieldId field;
} Series;

static int render_family(Exposition *exposition, const Model *model, const Series *series, size_t count)
{
    CLEANUP(buffer_done) Buffer labels = { 0 };
    const Group *group;
    Figures figures;

    SUBJECT_FOREACH (group, model, SUBJECT_GROUP) {
        if (!group->subject.exported)
            continue;
        subject_figures(model, &group->subject, &figures);
        for (size_t i = 0; i < count; i++) {
            buffer_clear(&labels);
            exposition_append_label(&labels, 0, "groupname", group->name);
            exposition_append_label(&labels, 0, "memtype", series[i].memtype);
            exposition_sample(exposition, buffer_text(&labels), figures.values[series[i].field], 0);
        }
    }
    return labels.failed ? -ENOMEM : 0;
}

int render_process_exporter_names(Exposition *exposition, const Model *model)
{
    static const Series memory[] = {
        { "resident", FIELD_RESIDENT },
        { "virtual", FIELD_VIRTUAL },
        { "swapped", FIELD_SWAP },
        { "proportionalResident", FIELD_PSS },
        { "proportionalSwapped", FIELD_SWAP_PSS },
    };

    exposition_family(exposition, "namedprocess_namegroup_memory_bytes", "Memory of the group, by type.");
    int r = render_family(exposition, model, memory, ARRAY_SIZE(memory));
    exposition_family(exposition, "namedprocess_namegroup_num_procs", "Number of processes in the group.");
    return r < 0 ? r : render_family(exposition, model, &(Series){ "", FIELD_PROCESSES }, 1);
}
