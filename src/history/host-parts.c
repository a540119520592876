#include "history/host-parts.h"

#include "model/host.h"
#include "model/process.h"

const char *const host_part_names[HOST_PARTS] = { "tmpfs", "kernel", "cache" };

void host_parts_read(const Model *model, double ret_bytes[static HOST_PARTS])
{
    const Meminfo *memory = &model->host->memory;
    const Process *process;

    ret_bytes[HOST_TMPFS] = memory->kinds.shmem_bytes;
    HASHMAP_FOREACH (process, &model->sharer_by_serial)
        ret_bytes[HOST_TMPFS] -= process->sharing->mapped_bytes + process->sharing->held_bytes;
    ret_bytes[HOST_KERNEL] = memory->kinds.kernel_bytes + fmax(memory->kinds.socket_bytes, 0);
    ret_bytes[HOST_CACHE] = memory->available_bytes - memory->free_bytes;
}
