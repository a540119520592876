/* Times pairs of malloc and free beside a live heap.
 *
 *     pairs THREADS LIVE-MIB DEPTH ROUNDS
 *
 * Prints the CPU nanoseconds of a pair in the best round, the process's resident bytes, and the number of the
 * agent's samples. */
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "agent/native/memmon.h"

#pragma weak memmon_read_statistics

enum {
    MAX_THREADS = 16,

    /* A round takes about 200 samples, so even the best has paid its share. */
    PAIRS_PER_ROUND = 400000,
    HELD_OBJECTS = 4096,
    SMALL_BYTES = 16,
    SMALL_SPREAD_BYTES = 496,

    /* The live heap is not written to, so that with blocks this large little of it is resident. */
    LIVE_BLOCK_BYTES = 16 << 10,
    LIVE_BLOCK_SPREAD_BYTES = 96 << 10,
};

static pthread_barrier_t round_start;
static unsigned long depth, rounds;

static uint32_t next_random(uint32_t *state, uint32_t range)
{
    *state = *state * 1664525 + 1013904223;
    return (uint64_t)*state * range >> 32;
}

static double cpu_nanoseconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

static void run_rounds(double *best)
{
    void *held[HELD_OBJECTS] = { 0 };
    uint32_t random = 1;

    for (unsigned long round = 0; round < rounds; round++) {
        pthread_barrier_wait(&round_start);

        double start = cpu_nanoseconds();
        for (unsigned pair = 0; pair < PAIRS_PER_ROUND; pair++) {
            free(held[pair % HELD_OBJECTS]);
            held[pair % HELD_OBJECTS] = malloc(SMALL_BYTES + next_random(&random, SMALL_SPREAD_BYTES));
        }

        double each = (cpu_nanoseconds() - start) / PAIRS_PER_ROUND;
        if (round == 0 || each < *best)
            *best = each;
    }
}

/* A sample costs by the depth of its stack. */
static __attribute__((noinline)) void descend(unsigned long frames, double *ret_best)
{
    if (frames > 1)
        descend(frames - 1, ret_best);
    else
        run_rounds(ret_best);
    __asm__ volatile(""); /* or the call would become a jump */
}

static void *run_thread(void *ret_best)
{
    descend(depth, ret_best);
    return NULL;
}

static void fill_heap(uint64_t bytes)
{
    uint32_t random = 2;

    for (uint64_t total = 0; total < bytes;) {
        size_t size = LIVE_BLOCK_BYTES + next_random(&random, LIVE_BLOCK_SPREAD_BYTES);
        void *volatile block = malloc(size);

        if (!block)
            err(1, "cannot fill the heap");
        total += size;
    }
}

/* This file counts page by page, where status gives an estimate. */
static unsigned long resident_bytes(void)
{
    FILE *file = fopen("/proc/self/smaps_rollup", "re");
    char line[256];

    while (file && fgets(line, sizeof(line), file))
        if (strncmp(line, "Rss:", 4) == 0) {
            fclose(file);
            return strtoul(line + 4, NULL, 10) * 1024;
        }
    errx(1, "cannot read /proc/self/smaps_rollup");
}

int main(int argc, char **argv)
{
    unsigned long count = argc == 5 ? strtoul(argv[1], NULL, 10) : 0;
    struct memmon_statistics statistics = { 0 };
    pthread_t threads[MAX_THREADS];
    double best[MAX_THREADS] = { 0 }, sum = 0;

    if (count < 1 || count > MAX_THREADS)
        errx(2, "usage: pairs THREADS LIVE-MIB DEPTH ROUNDS, with 1 to %d threads", MAX_THREADS);
    fill_heap(strtoull(argv[2], NULL, 10) << 20);
    depth = strtoul(argv[3], NULL, 10);
    rounds = strtoul(argv[4], NULL, 10);

    pthread_barrier_init(&round_start, NULL, count);
    for (size_t i = 1; i < count; i++)
        if (pthread_create(&threads[i], NULL, run_thread, &best[i]) != 0)
            errx(1, "cannot start a thread");
    run_thread(&best[0]);
    for (size_t i = 0; i < count; i++) {
        if (i > 0)
            pthread_join(threads[i], NULL);
        sum += best[i];
    }

    if (memmon_read_statistics)
        memmon_read_statistics(&statistics, sizeof(statistics));
    printf("pairs: %f %lu %llu\n", sum / count, resident_bytes(), (unsigned long long)statistics.samples);
    return 0;
}
