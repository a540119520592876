#include "helper/operations/pages.h"

#include <fcntl.h>
#include <math.h>

enum {
    /* A larger mapping is sampled, and so are all once they would take more than the second figure. */
    MAX_PAGES_PER_MAPPING = 1 << 16,
    MAX_PAGES = 1 << 22,
    PAGES_PER_READ = 512,
    PAGES_PER_SAMPLE = 64,
};

#define PAGE_IN_USE (UINT64_C(3) << 62) /* resident or swapped */
#define PAGE_RESIDENT (UINT64_C(1) << 63)
#define PAGE_OF_FILE (UINT64_C(1) << 61)
#define PAGE_EXCLUSIVE (UINT64_C(1) << 56)

typedef struct Count {
    int fd;
    uint64_t page_bytes;
    double counted_bytes[MAPPING_USES];
    double estimated_bytes[MAPPING_USES];
    double forked_bytes;
} Count;

/* Each page stands for `weight` bytes. */
static int count_range(Count *count, uint64_t first, size_t pages, double weight, double *sum)
{
    uint64_t entries[PAGES_PER_READ];
    ssize_t length = pread(count->fd, entries, pages * sizeof *entries, (off_t)(first * sizeof *entries));

    for (ssize_t i = 0; i < length / (ssize_t)sizeof *entries; i++) {
        if (!(entries[i] & PAGE_IN_USE) || entries[i] & PAGE_OF_FILE)
            continue;
        *sum += weight;
        if ((entries[i] & (PAGE_RESIDENT | PAGE_EXCLUSIVE)) == PAGE_RESIDENT)
            count->forked_bytes += weight;
    }
    return length < 0 ? -errno : length == 0 ? -ESRCH : 0;
}

static uint64_t pages_of(const Count *count, const Mapping *mapping)
{
    return mapping->use < MAPPING_USES ? (mapping->end - mapping->start) / count->page_bytes : 0;
}

static int count_mapping(Count *count, const Mapping *mapping, double share)
{
    uint64_t first = mapping->start / count->page_bytes, pages = pages_of(count, mapping);
    uint64_t samples = (uint64_t)ceil(share * (double)MIN(pages, MAX_PAGES_PER_MAPPING) / PAGES_PER_SAMPLE);
    bool is_sampled = samples * PAGES_PER_SAMPLE < pages;
    uint64_t stride = is_sampled ? pages / samples : PAGES_PER_READ,
             length = is_sampled ? PAGES_PER_SAMPLE : stride;
    double weight = (double)count->page_bytes * (double)stride / (double)length;
    int r = 0;

    /* From the top, where a stack's pages are. */
    for (; r == 0 && pages >= (is_sampled ? stride : 1); pages -= MIN(stride, pages))
        r = count_range(count, first + pages - MIN(length, pages), MIN(length, pages), weight,
                        &(is_sampled ? count->estimated_bytes : count->counted_bytes)[mapping->use]);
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
    double wanted = 0;
    int r = directory_fd < 0 ? directory_fd : proc_mappings_read(directory_fd, &mappings);

    if (r < 0)
        return r;
    CLEANUP(closep) int fd = openat(directory_fd, "pagemap", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -errno;

    Count count = { fd, .page_bytes = (uint64_t)sysconf(_SC_PAGESIZE) };
    for (size_t i = 0; i < mappings.count; i++)
        wanted += (double)MIN(pages_of(&count, &mappings.items[i]), MAX_PAGES_PER_MAPPING);
    for (size_t i = 0; r == 0 && i < mappings.count; i++)
        if (mappings.items[i].use < MAPPING_USES) {
            pages->counts[mappings.items[i].use]++;
            r = count_mapping(&count, &mappings.items[i], fmin(MAX_PAGES / wanted, 1));
        }
    if (r < 0 || (r = proc_stat_read(directory_fd, &stat)) < 0 ||
        (r = proc_status_read(directory_fd, &status)) < 0)
        return r;
    if (isnan(status.anon_bytes + status.swap_bytes))
        return -ESRCH;
    fit_to_total(&count, status.anon_bytes + status.swap_bytes, pages);
    pages->faults = (double)stat.minor_faults;
    pages->threads = (double)stat.threads;
    return 0;
}

const HelperOperation pages_operation = { "pages", 0, sizeof(Pages), run };
