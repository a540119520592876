#include "procfs/swap.h"

#include <math.h>
#include <stdio.h>

#include "base/file.h"
#include "base/units.h"
#include "procfs/scan.h"

/* Until this much is stored, the usual ratio says more than the measured one. */
#define MIN_STORED_BYTES (4 * MIB)
#define USUAL_COST 0.5

/* "/dev/zram0    partition  4194300  1024  100", in KiB; and in mm_stat, the bytes stored, compressed and
 * used.
 */
static void add_zram(int procfs_fd, const char *line, Compression *compression)
{
    uint64_t number, size, used, stored, compressed, taken;
    char path[64], text[256];
    const char *figures = text;

    if (!(line = skip_prefix(line, "/dev/zram")) || !scan_number(&line, &number))
        return;
    line += strspn(line, " \t");
    line += strcspn(line, " \t");
    if (scan_number(&line, &size) && scan_number(&line, &used) && used <= size)
        compression->zram_free_bytes += (double)(size - used) * KIB;
    snprintf(path, sizeof path, "../sys/block/zram%u/mm_stat", (unsigned)number);
    if (file_read_once_at(procfs_fd, path, text, sizeof text) > 0 && scan_number(&figures, &stored) &&
        scan_number(&figures, &compressed) && scan_number(&figures, &taken)) {
        compression->zram_stored_bytes += (double)stored;
        compression->zram_used_bytes += (double)taken;
    }
}

Compression compression_read(int procfs_fd, const Meminfo *memory)
{
    Compression compression = { 0 };
    char text[4096];

    if (file_read_once_at(procfs_fd, "../sys/module/zswap/parameters/enabled", text, sizeof text) > 0 &&
        text[0] == 'Y' &&
        file_read_once_at(procfs_fd, "../sys/module/zswap/parameters/max_pool_percent", text, sizeof text) >
            0)
        compression.zswap_pool_bytes = fmax(scan_value(text, "") / 100 * memory->total_bytes, 0);
    if (file_read_once_at(procfs_fd, "swaps", text, sizeof text) > 0)
        for (const char *line = text; line; line = scan_next_line(line))
            add_zram(procfs_fd, line, &compression);
    return compression;
}

static double cost(double used_bytes, double stored_bytes)
{
    return stored_bytes >= MIN_STORED_BYTES ? fmin(used_bytes / stored_bytes, 1) : USUAL_COST;
}

double zswap_cost(const Compression *compression, const Meminfo *memory)
{
    return compression->zswap_pool_bytes > 0 ? cost(memory->zswap_bytes, memory->zswapped_bytes) : 0;
}

/* zram can store no more than the RAM holds, and zswap writes to the disk once its pool is full. */
double compression_host_room(const Compression *compression, const Meminfo *memory, double swap_bytes)
{
    double zram_cost = cost(compression->zram_used_bytes, compression->zram_stored_bytes);
    double zram = fmin(swap_bytes, compression->zram_free_bytes), disk = swap_bytes - zram;
    double pool_room = fmax(compression->zswap_pool_bytes - fmax(memory->zswap_bytes, 0), 0);

    zram = fmin(zram, (memory->available_bytes + fmax(memory->kinds.anon_bytes, 0)) / zram_cost);
    return zram * (1 - zram_cost) + disk - fmin(disk * zswap_cost(compression, memory), pool_room);
}
