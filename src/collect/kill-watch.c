#include "collect/kill-watch.h"

#include <math.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/log.h"
#include "procfs/vmstat.h"

static_assert(sizeof((Notices *)NULL)->bytes == MAX_NOTICES * sizeof(struct inotify_event), "all must fit");

static void report_failure(CollectContext *context)
{
    context->model->health.bound_hits[BOUND_WATCHES]++;
    if (!context->kills.watch_failure_logged)
        log_warning("cannot watch every cgroup, so some OOM kills will have no confirmed victim; raise "
                    "fs.inotify.max_user_watches or max_user_instances");
    context->kills.watch_failure_logged = true;
}

/* Returns the watch, or 0. */
static int add_watch(CollectContext *context, Cgroup *cgroup, const char *file, uint32_t mask)
{
    Kills *kills = &context->kills;
    char path[CGROUP_PATH_MAX + 64];

    snprintf(path, sizeof path, "/proc/self/fd/%d/%s/%s", context->hierarchy.root_fd,
             hierarchy_folder(&context->hierarchy, cgroup->raw_path), file);
    int watch = inotify_add_watch(kills->inotify_fd, path, mask);
    if (watch < 0 && (errno == ENOSPC || errno == EBADF))
        report_failure(context);
    /* Under v1 a cgroup can be renamed, and then is two of ours for a moment. */
    if (watch < 0 || hashmap_get(&kills->cgroup_by_watch, (uint64_t)watch))
        return 0;
    if (hashmap_put(&kills->cgroup_by_watch, (uint64_t)watch, cgroup) == 0)
        return watch;
    inotify_rm_watch(kills->inotify_fd, watch);
    return 0;
}

static void watch_events(CollectContext *context, Cgroup *cgroup)
{
    int *watch = &cgroup->kills.events_watch;

    /* v1 tells only those who may write to the cgroup. */
    if (context->hierarchy.version == CGROUP_V2 && *watch == 0 &&
        (*watch = add_watch(context, cgroup, "memory.events.local", IN_MODIFY)) == 0)
        *watch = add_watch(context, cgroup, "memory.events", IN_MODIFY);
}

/* For new cgroups below this one. */
static void watch_folder(CollectContext *context, Cgroup *cgroup)
{
    if (cgroup->kills.folder_watch == 0)
        cgroup->kills.folder_watch = add_watch(context, cgroup, ".", IN_CREATE | IN_ONLYDIR);
}

static void remove_watch(Kills *kills, int *watch)
{
    if (*watch == 0)
        return;
    inotify_rm_watch(kills->inotify_fd, *watch);
    hashmap_remove(&kills->cgroup_by_watch, (uint64_t)*watch);
    *watch = 0;
}

/* The kernel would keep them, and the inodes of a removed cgroup with them. */
static void remove_watches(CollectContext *context, Cgroup *cgroup)
{
    remove_watch(&context->kills, &cgroup->kills.events_watch);
    remove_watch(&context->kills, &cgroup->kills.folder_watch);
}

/* After an overflow of the queue, the counters and the next walk make up for what was lost. */
void kill_watch_read(CollectContext *context, Notices *ret)
{
    ssize_t length = read(context->kills.inotify_fd, ret->bytes, sizeof ret->bytes);

    ret->count = 0;
    for (ssize_t offset = 0; offset < length;) {
        const struct inotify_event *event = (const void *)(ret->bytes + offset);
        const Cgroup *cgroup = hashmap_get(&context->kills.cgroup_by_watch, (uint64_t)event->wd);
        bool is_new = (event->mask & IN_CREATE) && (event->mask & IN_ISDIR);

        offset += (ssize_t)(sizeof *event + event->len);
        if (cgroup && (is_new || event->mask & IN_MODIFY))
            ret->items[ret->count++] = (Notice){ cgroup->subject.serial, is_new ? event->name : NULL };
    }
}

int kill_watch_counts(const CollectContext *context, const Cgroup *cgroup, bool own, OomCounts *ret)
{
    return cgroup_read_oom_counts(context->hierarchy.root_fd,
                                  hierarchy_folder(&context->hierarchy, cgroup->raw_path),
                                  context->hierarchy.version, own, ret);
}

/* Of what a cgroup had counted before we found it, only as much is news as the host's count leaves open. */
static void take_baseline(CollectContext *context, Cgroup *cgroup)
{
    KillWatch *watch = &cgroup->kills;
    OomCounts own, all;

    watch->counted = kill_watch_counts(context, cgroup, true, &own) == 0;
    if (!watch->counted)
        return;
    watch_events(context, cgroup);
    if (kill_watch_counts(context, cgroup, false, &all) < 0)
        all = own;

    double open =
        all.kills > 0
            ? fmax(vmstat_read(context->host_files.vmstat_fd).oom_kills - context->kills.explained, 0)
            : 0;
    watch->own = own;
    watch->own.kills -= fmin(own.kills, open);
    watch->own.limit_hits *= open == 0;
    watch->explained = all.kills - fmin(all.kills, open);
}

void kills_follow(CollectContext *context, Cgroup *cgroup)
{
    KillWatch *watch = &cgroup->kills;
    struct stat status;

    if (fstatat(context->hierarchy.root_fd, hierarchy_folder(&context->hierarchy, cgroup->raw_path), &status,
                0) < 0 ||
        (status.st_ino == watch->inode && watch->counted))
        return;
    if (status.st_ino != watch->inode) {
        remove_watches(context, cgroup);
        if (watch->inode != 0)
            watch->lost_time = clock_since_boot();
        watch->inode = status.st_ino;
        watch->sweep.time = 0;
    }
    if (cgroup->parent)
        watch_folder(context, cgroup->parent);
    take_baseline(context, cgroup);
}

void kills_unfollow(CollectContext *context, Cgroup *cgroup)
{
    remove_watches(context, cgroup);
    cgroup->kills.lost_time = clock_since_boot();
    cgroup->kills.inode = 0;
}
