#include "model/group.h"

#include <math.h>
#include <stdio.h>

#include "base/text.h"

static void read_labels(const Subject *subject, Labels *labels)
{
    labels->items[0].value = ((const Group *)subject)->name;
}

void status_figures(const ProcStatus *status, Figures *figures)
{
    double *values = figures->values;

    values[FIELD_RESIDENT] = status->resident_bytes;
    values[FIELD_ANON] = status->anon_bytes;
    values[FIELD_FILE] = status->file_bytes;
    values[FIELD_SHMEM] = status->shmem_bytes;
    values[FIELD_SWAP] = status->swap_bytes;
    values[FIELD_HUGETLB] = status->hugetlb_bytes;
    values[FIELD_VIRTUAL] = status->virtual_bytes;
}

void rollup_figures(const ProcRollup *rollup, double age_seconds, Figures *figures)
{
    figures->values[FIELD_PSS] = rollup->pss_bytes;
    figures->values[FIELD_SWAP_PSS] = rollup->swap_pss_bytes;
    figures->values[FIELD_USS] = rollup->uss_bytes;
    figures->values[FIELD_LAZY_FREE] = rollup->lazy_free_bytes;
    figures->values[FIELD_PSS_AGE] = age_seconds;
}

static void read_figures(const Model *model, const Subject *subject, Figures *figures)
{
    const Group *group = (const Group *)subject;
    const GroupSums *sums = &group->sums;
    double *values = figures->values;

    values[FIELD_CONSUMPTION] = sums->consumption_bytes;
    values[FIELD_UNCERTAIN] = sums->uncertain_bytes;
    status_figures(&sums->sizes, figures);
    values[FIELD_MAX_PROCESS_CONSUMPTION] = sums->max_process_consumption_bytes;
    values[FIELD_PROCESSES] = (double)sums->processes;
    values[FIELD_GROWING_PROCESSES] = (double)sums->growing_processes;
    values[FIELD_MINOR_FAULTS] = (double)group->faults.minor;
    values[FIELD_MAJOR_FAULTS] = (double)group->faults.major;
    if (model->settings->pss.enabled && !sums->rollup_partial && (sums->rollups > 0 || sums->processes == 0))
        rollup_figures(&sums->rollup, sums->rollups > 0 ? model->time - sums->rollup_time : NAN, figures);
}

static void describe(const Subject *subject, char *text, size_t size)
{
    snprintf(text, size, "group %s", ((const Group *)subject)->name);
}

const SubjectType group_type = {
    .kind = SUBJECT_GROUP,
    .size = sizeof(Group),
    .label_names = { "group" },
    .read_labels = read_labels,
    .read_figures = read_figures,
    .describe = describe,
};

static Group *group_new(Model *model, const char *name)
{
    Group *group = subject_new(model, &group_type);

    if (!group)
        return NULL;
    snprintf(group->name, sizeof group->name, "%s", name);
    group->occupied_time = model->time;
    group->owner = UID_UNKNOWN;
    if (hashmap_put_name(&model->group_by_name, group->name, group) < 0) {
        subject_free(model, &group->subject);
        return NULL;
    }
    return group;
}

Group *group_new_overflow(Model *model)
{
    Group *group = group_new(model, OVERFLOW_GROUP_NAME);

    if (group)
        group->subject.unlisted = true;
    return group;
}

Group *group_find(const Model *model, const char *name)
{
    return hashmap_get_name(&model->group_by_name, name);
}

static const char *group_name_for(const char *name)
{
    if (streq(name, ""))
        return "__unnamed__";
    return streq(name, OVERFLOW_GROUP_NAME) ? OVERFLOW_GROUP_NAME "_" : name;
}

const char *group_name_without_rules(const Model *model, const char *program)
{
    if (model->settings->policies.single_group)
        return model->settings->policies.single_group;
    return model->settings->rules->given ? NULL : group_name_for(program);
}

Group *group_get(Model *model, const char *name)
{
    char valid[GROUP_NAME_SIZE];

    text_make_valid(valid, sizeof valid, group_name_for(name));

    Group *group = group_find(model, valid);
    return group ? group : group_new(model, valid);
}

void group_free(Model *model, Group *group)
{
    hashmap_remove_name(&model->group_by_name, group->name);
    subject_free(model, &group->subject);
}
