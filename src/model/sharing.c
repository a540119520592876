#include "model/sharing.h"

#include "model/host.h"

enum {
    /* Within these, a rise of the total may come before or after the process's own. */
    POLLS_BETWEEN_MARKS = 30,
    /* Until its pages have been read, a new fork is taken to have nothing but its parent's. */
    POLLS_TO_READ_FORK = 5,
};

Sharing *sharing_get(Model *model, Process *process)
{
    if (process->sharing)
        return process->sharing;

    CLEANUP(freep) Sharing *sharing = malloc(sizeof *sharing);
    if (!sharing || hashmap_put(&model->sharer_by_serial, process->subject.serial, process) < 0) {
        model->health.bound_hits[BOUND_MEMORY]++;
        return NULL;
    }
    *sharing = (Sharing){ .inherited_bytes = NAN, .first_poll = model->health.polls };
    return process->sharing = TAKE_POINTER(sharing);
}

/* Shared mappings are in this part of the address space, beside code. */
static double shared_address_space(const Process *process)
{
    return process->status.virtual_bytes - process->status.data_bytes;
}

/* The process from which it has shared mappings that are none of its own, or NULL. */
static const Process *sharing_parent(const Model *model, const Process *process)
{
    const Process *parent = process->forked ? process_find(model, process->parent) : NULL;

    return parent && parent->status.shmem_bytes > 0 ? parent : NULL;
}

static void set_mark(const Model *model, Process *process, double resident_bytes)
{
    Sharing *sharing = process->sharing;

    sharing->mark.time = model->time;
    sharing->mark.resident_bytes = resident_bytes;
    sharing->mark.own_bytes = sharing->mapped_bytes;
    sharing->mark.address_space_bytes = shared_address_space(process);
    sharing->mark.taken_bytes = model->host->shmem_taken_bytes;
}

/* What it maps when it is first seen is its own, as far as no earlier process has that already. */
static void claim_mapped(const Model *model, Process *process)
{
    const Process *parent = sharing_parent(model, process), *other;
    double free_bytes = model->host->memory.kinds.shmem_bytes;
    double added_bytes = parent ? shared_address_space(process) - shared_address_space(parent) : INFINITY;
    double claim = added_bytes >= MIN_SHARED_BYTES ? fmin(process->status.shmem_bytes, added_bytes) : 0;

    if (claim > 0)
        HASHMAP_FOREACH (other, &model->sharer_by_serial)
            free_bytes -= other->sharing->mapped_bytes;
    process->sharing->mapped_bytes = fmin(claim, fmax(free_bytes, 0));
    /* The rest may be newer than the host's figure. */
    set_mark(model, process, process->sharing->mapped_bytes);
}

/* A PostgreSQL backend maps more and more of the buffers that all of them share, and is not leaking. So a
 * rise is a process's own only as far as the total rose too, and for a fork, as far as it made new mappings.
 */
static void follow_mapped(const Model *model, Process *process)
{
    Sharing *sharing = process->sharing;
    double resident = process->status.shmem_bytes;
    double rise = fmin(resident - sharing->mark.resident_bytes,
                       model->host->shmem_taken_bytes - sharing->mark.taken_bytes);

    if (sharing_parent(model, process))
        rise = fmin(rise, fmax(shared_address_space(process) - sharing->mark.address_space_bytes, 0));
    sharing->mapped_bytes =
        fmin(fmax(sharing->mark.own_bytes + rise, 0), fmin(resident, model->host->memory.kinds.shmem_bytes));
    if (model->time - sharing->mark.time >= POLLS_BETWEEN_MARKS * model->settings->interval_seconds)
        set_mark(model, process, resident);
}

void sharing_update(Model *model, Process *process)
{
    bool maps = process->status.shmem_bytes >= MIN_SHARED_BYTES;

    if (!process->sharing && !maps && !(process->forked && process_private_bytes(process) >= MIN_FORK_BYTES))
        return;
    if (!sharing_get(model, process) || isnan(process->status.shmem_bytes))
        return;
    if (process->sharing->mark.time > 0)
        follow_mapped(model, process);
    else if (maps)
        claim_mapped(model, process);
}

Overlap sharing_overlap(const Model *model, const Process *process)
{
    if (!process->forked)
        return (Overlap){ 0 };

    const Process *parent = process_find(model, process->parent);
    const Sharing *sharing = process->sharing;
    double own = fmax(process_private_bytes(process), 0),
           inherited = sharing ? sharing->inherited_bytes : NAN;

    if (!parent || parent->group != process->group)
        return (Overlap){ .with_siblings_bytes = isnan(inherited) ? 0 : fmin(inherited, own) };
    double most = fmin(own, fmax(process_private_bytes(parent), 0));
    if (!isnan(inherited))
        return (Overlap){ fmin(inherited, most), .uncertain_bytes = fmax(fmin(inherited, own) - most, 0) };
    if (sharing && model->health.polls - sharing->first_poll < POLLS_TO_READ_FORK)
        return (Overlap){ .with_parent_bytes = most };
    return (Overlap){ .uncertain_bytes = most };
}
