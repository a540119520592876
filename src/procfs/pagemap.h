/* /proc/PID/pagemap. smaps would say the same, but holds the target's mmap lock for the whole of each
 * mapping: 12 ms for a GiB. pagemap lets go of it every 512 pages, and can be read in part. It may hang, so
 * never call this on the event loop. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Resident or swapped. */
typedef struct PageCount {
    double private_bytes;
    double forked_bytes; /* of those, the part that another process has too */
    double shared_bytes; /* of files and shared memory */
    bool is_estimate;
} PageCount;

/* How much reading a stretch of addresses would take, in pages. A large one is sampled. */
double pagemap_cost(uint64_t start, uint64_t end);

/* `total_cost` is that of all the stretches that are counted together. If it is high, each is sampled. */
int pagemap_count(int fd, uint64_t start, uint64_t end, double total_cost, PageCount *ret);
