#include "helper/operations/pages.h"

#include <fcntl.h>
#include <math.h>

#include "procfs/pagemap.h"

typedef struct Count {
    double counted_bytes[MAPPING_USES];
    double estimated_bytes[MAPPING_USES];
    double forked_bytes;
} Count;

static int count_mappings(int fd, const Mappings *mappings, Count *count, Pages *pages)
{
    const Mapping *end = mappings->items + mappings->count;
    double cost = 0;
    PageCount found;
    int r = 0;

    for (const Mapping *mapping = mappings->items; mapping < end; mapping++)
        cost += mapping->use < MAPPING_USES ? pagemap_cost(mapping->start, mapping->end) : 0;
    for (const Mapping *mapping = mappings->items; r == 0 && mapping < end; mapping++) {
        if (mapping->use >= MAPPING_USES)
            continue;
        r = pagemap_count(fd, mapping->start, mapping->end, cost, &found);
        pages->counts[mapping->use]++;
        (found.is_estimate ? count->estimated_bytes : count->counted_bytes)[mapping->use] +=
            found.private_bytes;
        count->forked_bytes += found.forked_bytes;
    }
    return r;
}

/* The kernel's total is exact, so the estimates only divide what the counted mappings leave of it. */
static void fit_to_total(const Count *count, double total_bytes, Pages *pages)
{
    double counted = 0, estimated = 0;

    for (MappingUse use = 0; use < MAPPING_USES; use++) {
        counted += count->counted_bytes[use];
        estimated += count->estimated_bytes[use];
    }
    double rest = fmax(total_bytes - counted, 0), scale = counted > total_bytes ? total_bytes / counted : 1;
    for (MappingUse use = 0; use < MAPPING_USES; use++)
        pages->bytes[use] =
            scale * count->counted_bytes[use] +
            rest * (estimated > 0 ? count->estimated_bytes[use] / estimated : use == MAPPING_OTHER);
    pages->forked_bytes = fmin(count->forked_bytes, total_bytes);
}

static int run(HelperCall *call)
{
    CLEANUP(closep) int directory_fd = proc_open(call->procfs_fd, &call->process);
    CLEANUP(mappings_done) Mappings mappings = { 0 };
    Pages *pages = call->result;
    ProcStatus status;
    ProcStat stat;
    Count count = { .forked_bytes = 0 };
    int r = directory_fd < 0 ? directory_fd : proc_mappings_read(directory_fd, &mappings);

    if (r < 0)
        return r;
    CLEANUP(closep) int fd = openat(directory_fd, "pagemap", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -errno;

    if ((r = count_mappings(fd, &mappings, &count, pages)) < 0 ||
        (r = proc_stat_read(directory_fd, &stat)) < 0 || (r = proc_status_read(directory_fd, &status)) < 0)
        return r;
    if (isnan(status.anon_bytes + status.swap_bytes))
        return -ESRCH;
    fit_to_total(&count, status.anon_bytes + status.swap_bytes, pages);
    pages->faults = (double)stat.minor_faults;
    pages->threads = (double)stat.threads;
    return 0;
}

const HelperOperation pages_operation = { "pages", 0, sizeof(Pages), run };
