#include "procfs/pagemap.h"

#include <errno.h>
#include <math.h>

#include "base/macros.h"

enum {
    MAX_PAGES_PER_STRETCH = 1 << 16,
    MAX_PAGES = 1 << 22,
    PAGES_PER_READ = 512,
    PAGES_PER_SAMPLE = 64,
};

#define PAGE_IN_USE (UINT64_C(3) << 62) /* resident or swapped */
#define PAGE_RESIDENT (UINT64_C(1) << 63)
#define PAGE_OF_FILE (UINT64_C(1) << 61)
#define PAGE_EXCLUSIVE (UINT64_C(1) << 56)

static uint64_t page_bytes(void)
{
    return (uint64_t)sysconf(_SC_PAGESIZE);
}

/* Each page stands for `weight` bytes. */
static int count_pages(int fd, uint64_t first, size_t pages, double weight, PageCount *count)
{
    uint64_t entries[PAGES_PER_READ];
    ssize_t length = pread(fd, entries, pages * sizeof *entries, (off_t)(first * sizeof *entries));

    for (ssize_t i = 0; i < length / (ssize_t)sizeof *entries; i++) {
        if (!(entries[i] & PAGE_IN_USE))
            continue;
        *(entries[i] & PAGE_OF_FILE ? &count->shared_bytes : &count->private_bytes) += weight;
        if ((entries[i] & (PAGE_RESIDENT | PAGE_EXCLUSIVE | PAGE_OF_FILE)) == PAGE_RESIDENT)
            count->forked_bytes += weight;
    }
    return length < 0 ? -errno : length == 0 ? -ESRCH : 0;
}

double pagemap_cost(uint64_t start, uint64_t end)
{
    uint64_t pages = (end - start) / page_bytes();

    return (double)MIN(pages, MAX_PAGES_PER_STRETCH);
}

int pagemap_count(int fd, uint64_t start, uint64_t end, double total_cost, PageCount *ret)
{
    uint64_t first = start / page_bytes(), pages = (end - start) / page_bytes();
    double share = fmin(MAX_PAGES / fmax(total_cost, 1), 1);
    uint64_t samples = (uint64_t)ceil(share * pagemap_cost(start, end) / PAGES_PER_SAMPLE);
    bool is_sampled = samples * PAGES_PER_SAMPLE < pages;
    uint64_t stride = is_sampled ? pages / samples : PAGES_PER_READ,
             length = is_sampled ? PAGES_PER_SAMPLE : stride;
    double weight = (double)page_bytes() * (double)stride / (double)length;
    int r = 0;

    /* From the top, where a stack's pages are. */
    *ret = (PageCount){ .is_estimate = is_sampled };
    for (; r == 0 && pages >= (is_sampled ? stride : 1); pages -= MIN(stride, pages))
        r = count_pages(fd, first + pages - MIN(length, pages), MIN(length, pages), weight, ret);
    return r;
}
