/* Swap that is kept compressed in RAM, by zswap or on a zram device. Filling it takes RAM too. */
#pragma once

#include "procfs/host.h"

/* Start from `{ 0 }`, which is a host that has neither. */
typedef struct Compression {
    double zswap_pool_bytes; /* the most RAM that zswap may take; 0 if it is off */
    double zram_free_bytes;  /* of the free swap */
    double zram_stored_bytes;
    double zram_used_bytes; /* the RAM that those take */
} Compression;

/* Reads /proc/swaps, and the sys beside that proc. What cannot be read is taken to be absent. */
Compression compression_read(int procfs_fd, const Meminfo *memory);

/* The RAM that each byte takes once zswap has it. */
double zswap_cost(const Compression *compression, const Meminfo *memory);

/* How much more the host can hold by using up to this much swap, after the RAM that that takes. */
double compression_host_room(const Compression *compression, const Meminfo *memory, double swap_bytes);
