#include "model/cgroup.h"

#include <math.h>
#include <stdio.h>

#include "model/host.h"

#define NEARLY_FULL 0.9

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

/* Without swap accounting the rest is still worth having. A page in zswap is counted as swap. */
double cgroup_consumption(const Cgroup *cgroup)
{
    return cgroup->usage.pinned_bytes +
           (isnan(cgroup->usage.swap_bytes) ? 0 : cgroup->usage.swap_bytes - cgroup->usage.zswap_bytes);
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
    memory_kinds_figures(&cgroup->usage.kinds, figures);
    memory_events_figures(&cgroup->events, figures);
}

static double usable_swap(const Model *model, const Cgroup *cgroup)
{
    double bytes = model->host->memory.swap_free_bytes;

    for (; cgroup && bytes > 0; cgroup = cgroup->parent)
        if (!cgroup->subject.unlisted && isfinite(cgroup->limits.swap_max_bytes))
            bytes = fmin(bytes, fmax(cgroup->limits.swap_max_bytes - cgroup->usage.swap_bytes, 0));
    return bytes;
}

/* What zswap compresses stays charged to the cgroup. */
static double swap_room_under(const Model *model, const Cgroup *cgroup, double limit_bytes, double swap_bytes)
{
    const CgroupUsage *usage = &cgroup->usage;
    Meminfo own = { .zswap_bytes = usage->zswap_bytes, .zswapped_bytes = usage->zswapped_bytes };
    double cost = cgroup->limits.may_zswap ? zswap_cost(&model->host->compression, &own) : 0;

    return cost > 0 ? fmin(swap_bytes, fmax(limit_bytes - usage->zswap_bytes, 0) / cost) * (1 - cost)
                    : swap_bytes;
}

/* Siblings share an ancestor's limit, so each limit is set against the usage of its own cgroup. */
void cgroup_offer_limits(Headroom *least, const Model *model, const Cgroup *innermost, bool for_forecast)
{
    double swap = usable_swap(model, innermost);

    /* At swappiness 0 the kernel kills at a cgroup's limit rather than swap, though it swaps for the host. */
    const Cgroup *charged = cgroup_charged((Cgroup *)innermost);
    double cgroup_swap = charged && charged->limits.may_swap && !isnan(swap) ? swap : 0;

    for (const Cgroup *cgroup = innermost; cgroup; cgroup = cgroup->parent) {
        if (cgroup->unreadable)
            *least = HEADROOM_UNKNOWN;
        if (cgroup->subject.unlisted)
            continue;
        const CgroupLimits *limits = &cgroup->limits;
        /* Above memory.high it is throttled, nearly to a standstill. */
        double max = limits->high_bytes < limits->max_bytes ? limits->high_bytes : limits->max_bytes;
        double swap_room = swap_room_under(model, cgroup, max, cgroup_swap),
               combined_max = limits->combined_max_bytes;
        double free_memory = max - cgroup->usage.pinned_bytes;
        double free_combined = combined_max - cgroup_consumption(cgroup);

        headroom_offer(least, (Headroom){ LIMIT_CGROUP, cgroup, max, free_memory + swap_room, swap_room });
        headroom_offer(least, (Headroom){ LIMIT_CGROUP, cgroup, combined_max, free_combined,
                                          fmax(free_combined - free_memory, 0) });
    }
    host_offer_limits(least, model->host, swap, for_forecast);
}

static Headroom headroom(const Model *model, const Subject *subject, bool for_forecast)
{
    Headroom least = HEADROOM_ENDLESS;

    cgroup_offer_limits(&least, model, (const Cgroup *)subject, for_forecast);
    return least;
}

static void describe(const Subject *subject, char *text, size_t size)
{
    snprintf(text, size, "cgroup %s", ((const Cgroup *)subject)->placement->path);
}

static const Stall *stall(const Subject *subject)
{
    return &((const Cgroup *)subject)->stall;
}

static void release(Subject *subject)
{
    free(((Cgroup *)subject)->raw_path);
}

const SubjectType cgroup_type = {
    .kind = SUBJECT_CGROUP,
    .size = sizeof(Cgroup),
    .label_names = { "cgroup", "kind", "unit", "container_id", "pod_uid" },
    .read_labels = read_labels,
    .read_figures = read_figures,
    .headroom = headroom,
    .describe = describe,
    .stall = stall,
    .release = release,
};

Cgroup *cgroup_new(Model *model, Cgroup *parent, const char *raw_path)
{
    Cgroup *cgroup = subject_new(model, &cgroup_type);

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
    breakdowns_add(&cgroup->breakdowns, &cgroup->subject, &cgroup->usage.kinds, cgroup->usage.swap_bytes);
}

void cgroup_unlist(Cgroup *cgroup)
{
    cgroup->subject.unlisted = true;
    cgroup->subject.exported = false;
    cgroup->stall = (Stall){ 0 };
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

bool cgroup_is_nearly_full(const Cgroup *cgroup)
{
    return !cgroup->subject.unlisted &&
           cgroup->usage.usage_bytes >
               NEARLY_FULL * fmin(cgroup->limits.max_bytes, cgroup->limits.high_bytes);
}

bool cgroup_stalls_below(const Model *model, const Cgroup *scope, double share)
{
    const Cgroup *cgroup;

    SUBJECT_FOREACH (cgroup, model, SUBJECT_CGROUP)
        if (cgroup != scope && cgroup->stall.share >= share / 2 && cgroup_is_nearly_full(cgroup) &&
            cgroup_is_within(cgroup, scope))
            return true;
    return false;
}
