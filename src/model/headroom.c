#include "model/headroom.h"

#include <math.h>

#include "model/host.h"
#include "runtime/jvm/state.h"
#include "model/model.h"

static const Headroom unknown_headroom = { LIMIT_UNKNOWN, NULL, NAN, NAN, NAN };

/* On a tie the earlier stays, so limits are offered from the nearest to the farthest. */
static void offer(Headroom *least, Headroom room)
{
    if (isinf(room.limit_bytes) || isnan(least->headroom_bytes))
        return;
    if (isnan(room.headroom_bytes)) {
        *least = unknown_headroom;
        return;
    }
    room.headroom_bytes = MAX(room.headroom_bytes, 0);
    room.swap_bytes = MIN(room.swap_bytes, room.headroom_bytes);
    if (room.headroom_bytes < least->headroom_bytes)
        *least = room;
}

static double usable_swap(const Model *model, const Cgroup *cgroup)
{
    double bytes = model->host->memory.swap_free_bytes;

    for (; cgroup && bytes > 0; cgroup = cgroup->parent)
        if (!cgroup->subject.unlisted && isfinite(cgroup->limits.swap_max_bytes))
            bytes = fmin(bytes, fmax(cgroup->limits.swap_max_bytes - cgroup->usage.swap_bytes, 0));
    return bytes;
}

/* Siblings share an ancestor's limit, so each limit is set against the usage of its own cgroup. */
static void offer_shared_limits(Headroom *least, const Model *model, const Cgroup *innermost)
{
    const Meminfo *host = &model->host->memory;
    double swap = usable_swap(model, innermost);

    /* At swappiness 0 the kernel kills at a cgroup's limit rather than swap, though it swaps for the host. */
    const Cgroup *charged = cgroup_charged((Cgroup *)innermost);
    double cgroup_swap = charged && charged->limits.may_swap && !isnan(swap) ? swap : 0;

    for (const Cgroup *cgroup = innermost; cgroup; cgroup = cgroup->parent) {
        if (cgroup->unreadable)
            *least = unknown_headroom;
        if (cgroup->subject.unlisted)
            continue;
        double max = cgroup->limits.max_bytes, combined_max = cgroup->limits.combined_max_bytes;
        double free_memory = max - cgroup->usage.pinned_bytes;
        double free_combined = combined_max - cgroup_consumption(cgroup);

        offer(least, (Headroom){ LIMIT_CGROUP, cgroup, max, free_memory + cgroup_swap, cgroup_swap });
        offer(least, (Headroom){ LIMIT_CGROUP, cgroup, combined_max, free_combined,
                             fmax(free_combined - free_memory, 0) });
    }
    offer(least, (Headroom){ LIMIT_HOST, NULL, host->total_bytes + host->swap_total_bytes,
                         host->available_bytes + swap, swap });
}

/* These limit mapped sizes, whether or not the pages have been touched. */
static void offer_process_limits(Headroom *least, const Process *process, bool only_rising)
{
    double address_space = process->limits.address_space_bytes, data = process->limits.data_bytes;

    if (!only_rising || (process->mapped && process->mapped->address_space_rises))
        offer(least, (Headroom){ LIMIT_ADDRESS_SPACE, NULL, address_space,
                             address_space - process->status.virtual_bytes, 0 });
    if (!only_rising || (process->mapped && process->mapped->data_rises))
        offer(least, (Headroom){ LIMIT_DATA, NULL, data, data - process->status.data_bytes, 0 });
}

static Headroom find_headroom(const Model *model, const Subject *subject, bool only_rising);

/* A pool also runs out when its process does. If that is unknown, the pool's own limit is still worth having.
 */
static Headroom pool_headroom(const Model *model, const Pool *pool, bool only_rising)
{
    Headroom process_room = find_headroom(model, &pool->process->subject, only_rising),
         least = { .headroom_bytes = INFINITY };
    const Jvm *jvm = only_rising ? jvm_of_heap(pool) : NULL;
    double limit = pool->report.limit_bytes, unusable = jvm ? jvm->reading.unusable_bytes : 0;

    if (isnan(limit))
        return process_room;
    offer(&least, (Headroom){ LIMIT_POOL, NULL, limit, limit - unusable - pool_consumption(pool), 0 });
    if (process_room.kind != LIMIT_UNKNOWN)
        offer(&least, process_room);
    return least;
}

static Headroom find_headroom(const Model *model, const Subject *subject, bool only_rising)
{
    const Process *process = (const Process *)subject;
    Headroom least = { .headroom_bytes = INFINITY };

    switch (subject->kind) {
    case SUBJECT_PROCESS:
        if (process->cgroup_unknown)
            return unknown_headroom;
        offer_process_limits(&least, process, only_rising);
        offer_shared_limits(&least, model, process->cgroup);
        return least;
    case SUBJECT_CGROUP:
        offer_shared_limits(&least, model, (const Cgroup *)subject);
        return least;
    case SUBJECT_POOL:
        return pool_headroom(model, (const Pool *)subject, only_rising);
    case SUBJECT_HOST:
        offer_shared_limits(&least, model, NULL);
        return least;
    default:
        return unknown_headroom;
    }
}

Headroom subject_headroom(const Model *model, const Subject *subject)
{
    return find_headroom(model, subject, false);
}

Headroom subject_forecast_headroom(const Model *model, const Subject *subject)
{
    return find_headroom(model, subject, true);
}

const char *limit_kind_name(LimitKind kind)
{
    static const char *const names[] = {
        [LIMIT_HOST] = "host",        [LIMIT_CGROUP] = "cgroup", [LIMIT_ADDRESS_SPACE] = "rlimit_as",
        [LIMIT_DATA] = "rlimit_data", [LIMIT_POOL] = "pool",
    };

    return names[kind];
}
