#include "model/cgroup.h"

#include <math.h>

#include "model/model.h"

void workload_labels(const Placement *placement, Label labels[static 3])
{
    if (!placement)
        return;
    labels[0].value = placement->workload.unit;
    labels[1].value = placement->workload.container_id;
    labels[2].value = placement->workload.pod_uid;
}

static void read_labels(const Subject *subject, Labels *labels)
{
    const Placement *placement = ((const Cgroup *)subject)->placement;

    labels->items[0].value = placement->path;
    labels->items[1].value = workload_kind_name(placement->workload.kind);
    workload_labels(placement, &labels->items[2]);
}

void events_figures(const MemoryEvents *events, Figures *figures)
{
    figures->values[FIELD_OOM_KILLS] = events->oom_kills;
    figures->values[FIELD_PRESSURE_SOME] = events->pressure_some_seconds;
    figures->values[FIELD_PRESSURE_FULL] = events->pressure_full_seconds;
}

/* Without swap accounting the rest is still worth having. */
double cgroup_consumption(const Cgroup *cgroup)
{
    return cgroup->usage.pinned_bytes + (isnan(cgroup->usage.swap_bytes) ? 0 : cgroup->usage.swap_bytes);
}

static void read_figures(UNUSED const Model *model, const Subject *subject, Figures *figures)
{
    const Cgroup *cgroup = (const Cgroup *)subject;
    double *values = figures->values;

    values[FIELD_CONSUMPTION] = cgroup_consumption(cgroup);
    values[FIELD_USAGE] = cgroup->usage.usage_bytes;
    values[FIELD_WORKING_SET] = cgroup->usage.working_set_bytes;
    values[FIELD_SWAP] = cgroup->usage.swap_bytes;
    values[FIELD_OWN_LIMIT] = isinf(cgroup->limits.max_bytes) ? NAN : cgroup->limits.max_bytes;
    values[FIELD_HIGH] = isinf(cgroup->limits.high_bytes) ? NAN : cgroup->limits.high_bytes;
    events_figures(&cgroup->events, figures);
}

static void release(Subject *subject)
{
    free(((Cgroup *)subject)->raw_path);
}

const SubjectType cgroup_type = {
    .size = sizeof(Cgroup),
    .label_names = { "cgroup", "kind", "unit", "container_id", "pod_uid" },
    .read_labels = read_labels,
    .read_figures = read_figures,
    .release = release,
};

Cgroup *cgroup_new(Model *model, Cgroup *parent, const char *raw_path)
{
    Cgroup *cgroup = subject_new(model, SUBJECT_CGROUP);

    if (!cgroup)
        return NULL;
    cgroup->raw_path = strdup(raw_path);
    cgroup->placement = placement_get(model, raw_path);
    if (!cgroup->raw_path || !cgroup->placement || cgroup_find(model, cgroup->placement->path) ||
        hashmap_put_name(&model->cgroup_by_path, cgroup->placement->path, cgroup) < 0) {
        cgroup_free(model, cgroup);
        return NULL;
    }
    cgroup->parent = parent;
    cgroup->limits = (CgroupLimits){ INFINITY, INFINITY, INFINITY, INFINITY, .may_swap = false };
    if (parent)
        parent->references++;
    cgroup_unlist(cgroup);
    return cgroup;
}

void cgroup_free(Model *model, Cgroup *cgroup)
{
    if (cgroup->parent)
        cgroup->parent->references--;
    if (cgroup->placement && cgroup_find(model, cgroup->placement->path) == cgroup)
        hashmap_remove_name(&model->cgroup_by_path, cgroup->placement->path);
    placement_put(model, cgroup->placement);
    subject_free(model, &cgroup->subject);
}

Cgroup *cgroup_find(const Model *model, const char *path)
{
    return hashmap_get_name(&model->cgroup_by_path, path);
}

void cgroup_sample(Model *model, Cgroup *cgroup)
{
    cgroup->subject.unlisted = false;
    subject_sample(model, &cgroup->subject, cgroup_consumption(cgroup));
}

void cgroup_unlist(Cgroup *cgroup)
{
    cgroup->subject.unlisted = true;
    cgroup->subject.exported = false;
}

Cgroup *cgroup_charged(Cgroup *cgroup)
{
    while (cgroup && cgroup->subject.unlisted)
        cgroup = cgroup->parent;
    return cgroup;
}

bool cgroup_is_within(const Cgroup *cgroup, const Cgroup *scope)
{
    while (cgroup && cgroup != scope)
        cgroup = cgroup->parent;
    return cgroup == scope;
}
