#include "collect/cgroups.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdio.h>

#include "base/text.h"
#include "base/units.h"
#include "collect/kill-watch.h"
#include "collect/schedule.h"
#include "model/host.h"

#define WALK_SECONDS 10

/* A removed cgroup keeps its averages this long, since a service that restarts gets the same path again. */
#define LINGER_SECONDS (5 * MINUTE_SECONDS)

enum {
    MAX_CGROUPS = 10000,
    MAX_LINGERING = 1000,
};

/* A stall at a limit shows in every cgroup above it too, and people want to hear of it once. */
void cgroups_note_pressure(const Model *model, const Cgroup *scope, Stall *stall, const MemoryEvents *events)
{
    stall_sample(stall, model->time, events->pressure_some_seconds, events->pressure_full_seconds);
    if (stall->lasted_seconds > 0 && cgroup_stalls_below(model, scope, stall->share))
        stall_excuse(stall);
}

static void read_details(CollectContext *context, Cgroup *cgroup, int directory_fd)
{
    Model *model = context->model;
    CgroupVersion version = context->hierarchy.version;
    CgroupLimits limits;

    /* The files of one that is being removed read as no limit, and its last is wanted for an incident. */
    cgroup_read_limits(directory_fd, version, !cgroup->parent, &limits);
    if ((limits.max_bytes != cgroup->limits.max_bytes || limits.dies_whole != cgroup->limits.dies_whole) &&
        faccessat(directory_fd, "memory.stat", F_OK, 0) < 0)
        return;
    cgroup->limits = limits;
    if (version == CGROUP_V2)
        cgroup->limits.may_swap = model->host->swappiness != 0;
    cgroup_read_events(directory_fd, version, &cgroup->events);
    cgroups_note_pressure(model, cgroup, &cgroup->stall, &cgroup->events);
    cgroup->details_time =
        model->time + schedule_refresh_delay(model->settings, model->subjects[SUBJECT_CGROUP].count,
                                             model->time - cgroup->found_time,
                                             (unsigned)cgroup->subject.serial);
}

void cgroups_read_limits(CollectContext *context, Cgroup *cgroup)
{
    const Hierarchy *hierarchy = &context->hierarchy;
    CLEANUP(closep)
    int fd = openat(hierarchy->root_fd, hierarchy_folder(hierarchy, cgroup->raw_path),
                    O_PATH | O_DIRECTORY | O_CLOEXEC);

    if (fd >= 0)
        read_details(context, cgroup, fd);
}

void cgroups_read_peak(CollectContext *context, Cgroup *cgroup, double time)
{
    const Hierarchy *hierarchy = &context->hierarchy;
    CLEANUP(closep)
    int fd = openat(hierarchy->root_fd, hierarchy_folder(hierarchy, cgroup->raw_path),
                    O_PATH | O_DIRECTORY | O_CLOEXEC);
    CgroupUsage usage;
    double charge;

    if (fd >= 0 && cgroup_read_charge(fd, ".", hierarchy->version, &charge) == 0 &&
        cgroup_read_usage(fd, hierarchy->version, true, charge, &usage) == 0)
        breakdowns_note_peak(&cgroup->breakdowns, time,
                             usage.pinned_bytes + fmax(usage.swap_bytes - usage.zswap_bytes, 0), &usage.kinds,
                             usage.swap_bytes);
}

/* At its limit a cgroup's charge stands still while anonymous memory replaces the cache. */
static bool is_nearly_full(const Cgroup *cgroup)
{
    for (; cgroup; cgroup = cgroup->parent)
        if (cgroup_is_nearly_full(cgroup))
            return true;
    return false;
}

/* Returns whether it changed, or a negative errno. */
static int read_figures(CollectContext *context, Cgroup *cgroup, const char *folder)
{
    Model *model = context->model;
    const Hierarchy *hierarchy = &context->hierarchy;
    CgroupUsage before = cgroup->usage;
    double charge = 0;

    int r = cgroup_read_charge(hierarchy->root_fd, folder, hierarchy->version, &charge);
    if (r < 0)
        return r;
    bool details_due = cgroup->subject.unlisted || model->time >= cgroup->details_time;
    if (charge == before.usage_bytes && !details_due && !cgroup->woken && !is_nearly_full(cgroup))
        return false;

    CLEANUP(closep) int fd = openat(hierarchy->root_fd, folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    r = fd < 0 ? -errno
               : cgroup_read_usage(fd, hierarchy->version, model->host->memory.swap_total_bytes != 0, charge,
                                   &cgroup->usage);
    if (r < 0)
        return r;
    if (details_due) {
        read_details(context, cgroup, fd);
        kills_follow(context, cgroup);
    }

    bool changed = charge != before.usage_bytes || cgroup->usage.pinned_bytes != before.pinned_bytes;
    if (changed || is_nearly_full(cgroup) || stall_is_brewing(&cgroup->stall))
        cgroup->details_time =
            fmin(cgroup->details_time, model->time + model->settings->max_interval_seconds);
    return changed;
}

static void handle_failure(CollectContext *context, Cgroup *cgroup, const char *folder, int error)
{
    bool absent = error == -ENOENT || error == -ENODEV;

    if (!absent)
        health_count_failure(&context->model->health, SOURCE_CGROUPFS, error);
    if (error_is_shortage(error))
        return;
    cgroup_unlist(cgroup);
    cgroup->unreadable = !absent;
    cgroup->gone = absent && faccessat(context->hierarchy.root_fd, folder, F_OK, 0) < 0;
    if (cgroup->gone)
        kills_unfollow(context, cgroup);
}

void cgroups_read(CollectContext *context, Cgroup *cgroup)
{
    Model *model = context->model;
    const char *folder = hierarchy_folder(&context->hierarchy, cgroup->raw_path);
    double before = cgroup->subject.unlisted ? NAN : cgroup_consumption(cgroup);

    if (cgroup->read_time == model->time)
        return;

    /* The root of v1 has figures, but they are a poor copy of the host's. Only it has this file. */
    bool is_host = !cgroup->parent && faccessat(context->hierarchy.root_fd, "release_agent", F_OK, 0) == 0;
    int r = is_host ? -ENOENT : read_figures(context, cgroup, folder);

    cgroup->woken = false;
    cgroup->read_time = model->time;
    cgroup->stride = schedule_next_stride(cgroup->stride, context->max_stride, r > 0);
    if (r < 0) {
        handle_failure(context, cgroup, folder, r);
        return;
    }
    cgroup->unreadable = false;
    /* Its headroom rests on its ancestors' usage, which must be as fresh as its own. */
    if (r > 0 && cgroup->parent && !cgroup->parent->gone)
        cgroups_read(context, cgroup->parent);
    cgroup_sample(model, cgroup);
    if (isfinite(urgent_consider(&context->urgent, model, &cgroup->subject)))
        cgroup->stride = 1;
    if (r > 0 && schedule_is_surge(cgroup_consumption(cgroup) - before, cgroup->subject.headroom_bytes,
                                   model->host->processes))
        context->surge_time = cgroup->surge_time = model->time;
}

static void apply_exclusions(const Model *model, Cgroup *cgroup)
{
    cgroup->subject.excluded =
        string_list_matches(&model->settings->export.excluded_cgroups, cgroup->placement->path);
    if (cgroup->subject.excluded)
        cgroup->subject.exported = false;
}

static void admit(CollectContext *context, Cgroup *cgroup)
{
    Model *model = context->model;

    cgroup->gone = false;
    cgroup->stride = 1;
    cgroup->found_time = model->time;
    cgroup->read_time = NAN;
    apply_exclusions(model, cgroup);
    kills_follow(context, cgroup);
    cgroups_read(context, cgroup);
}

Cgroup *cgroups_get(CollectContext *context, const char *path)
{
    Model *model = context->model;
    char other[CGROUP_PATH_MAX];

    text_make_printable(other, sizeof other, path);
    Cgroup *cgroup = cgroup_find(model, other), *parent = NULL;
    if (cgroup && !streq(cgroup->raw_path, path))
        return NULL;
    if (cgroup && !cgroup->gone)
        return cgroup;

    if (!streq(hierarchy_folder(&context->hierarchy, path), ".")) {
        snprintf(other, sizeof other, "%.*s", (int)MAX(strrchr(path, '/') - path, 1), path);
        if (!(parent = cgroups_get(context, other)))
            return NULL;
    }
    if (!cgroup && (model->subjects[SUBJECT_CGROUP].count >= MAX_CGROUPS ||
                    !(cgroup = cgroup_new(model, parent, path)))) {
        model->health.bound_hits[BOUND_TRACKED_CGROUPS]++;
        return NULL;
    }
    admit(context, cgroup);
    return cgroup;
}

static bool visit_cgroup(const char *path, void *context)
{
    return cgroups_get(context, path) ||
           ((CollectContext *)context)->model->subjects[SUBJECT_CGROUP].count < MAX_CGROUPS;
}

static bool visit_unknown_cgroup(const char *path, void *context)
{
    char printable[CGROUP_PATH_MAX];

    text_make_printable(printable, sizeof printable, path);
    return cgroup_find(((CollectContext *)context)->model, printable) || visit_cgroup(path, context);
}

bool cgroups_find_unknown(CollectContext *context)
{
    size_t before = context->model->subjects[SUBJECT_CGROUP].count;

    if (context->hierarchy.version != CGROUP_NONE)
        hierarchy_walk(&context->hierarchy, visit_unknown_cgroup, context);
    return context->model->subjects[SUBJECT_CGROUP].count > before;
}

void cgroups_poll(CollectContext *context)
{
    Model *model = context->model;
    unsigned lingering = 0;
    Cgroup *cgroup;

    if (context->hierarchy.version == CGROUP_NONE)
        return;
    SUBJECT_FOREACH (cgroup, model, SUBJECT_CGROUP) {
        if (!cgroup->gone) {
            if (schedule_is_due(model->health.polls, (unsigned)cgroup->subject.serial, cgroup->stride))
                cgroups_read(context, cgroup);
        } else if (cgroup->references == 0 &&
                   (model->time - cgroup->read_time > LINGER_SECONDS || ++lingering > MAX_LINGERING)) {
            kills_unfollow(context, cgroup);
            cgroup_free(model, cgroup);
        }
    }
    if (model->time >= context->walk_time) {
        context->walk_time = model->time + fmin(WALK_SECONDS, 2 * model->settings->max_interval_seconds);
        cgroups_get(context, context->hierarchy.top[0] ? context->hierarchy.top : "/");
        hierarchy_walk(&context->hierarchy, visit_cgroup, context);
    }
}

void cgroups_wake(Cgroup *cgroup)
{
    for (; cgroup; cgroup = cgroup->parent)
        cgroup->woken = true;
}

void cgroups_catch_up(CollectContext *context)
{
    Cgroup *cgroup;

    SUBJECT_FOREACH (cgroup, context->model, SUBJECT_CGROUP) {
        if (cgroup->woken && !cgroup->gone)
            cgroups_read(context, cgroup);
        cgroup->woken = false;
    }
}

void cgroups_reconfigure(CollectContext *context)
{
    Cgroup *cgroup;

    SUBJECT_FOREACH (cgroup, context->model, SUBJECT_CGROUP) {
        apply_exclusions(context->model, cgroup);
        cgroup->stride = 1;
        cgroup->details_time = 0;
    }
}
