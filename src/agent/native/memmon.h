/* Heap sampling and memory pools for memmond. See memmon(3); build with `pkg-config --cflags --libs memmon`.
 *
 * Every function may be called from any thread, works with no daemon, leaves errno alone, and returns 0 or a
 * negative errno. Later versions only add functions, and members at the end of a structure. */
#ifndef MEMMON_H
#define MEMMON_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define MEMMON_DEFAULT_SAMPLE_BYTES 524288
#define MEMMON_DEFAULT_GARBAGE 200

/* All zero until sampling is first enabled. A forked child counts from zero. */
struct memmon_statistics {
    uint64_t samples;
    uint64_t dropped_samples; /* for lack of room, they lost their stack or are in no other count */
    uint64_t freed_samples;

    /* Estimates for all that was allocated while sampling was on, and for what is left of it. */
    uint64_t allocated_bytes;
    uint64_t allocated_objects;
    uint64_t live_bytes;
    uint64_t live_objects;

    /* The settings in force; zero while sampling is off. */
    uint64_t enabled;
    uint64_t sample_bytes;
    uint64_t garbage;
};

/* Takes a sample every `sample_bytes` on average (at most 4 GiB; 0 samples everything), and has the garbage
 * views show `garbage` entries (at most 4,096). */
int memmon_enable_sampling(uint64_t sample_bytes, uint32_t garbage);

/* Earlier samples stay, and are still seen to be freed. */
int memmon_disable_sampling(void);

/* `size` is sizeof(*statistics). Members that the library does not know are set to zero. */
int memmon_read_statistics(struct memmon_statistics *statistics, size_t size);

/* Adds or updates one of at most 16 pools. The name has 1 to 63 bytes. A limit of 0 is none. */
int memmon_report_pool(const char *name, uint64_t used_bytes, uint64_t limit_bytes);

#ifdef __cplusplus
}
#endif

#endif
