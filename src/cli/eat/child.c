#include "cli/eat/child.h"

#include <fcntl.h>
#include <malloc.h>
#include <math.h>
#include <signal.h>
#include <sys/prctl.h>

#include "base/clock.h"
#include "base/log.h"

enum {
    MAX_CHUNK_BYTES = 64 << 20,
    MIN_CHUNK_BYTES = 4 << 10,
    SUCCESSES_TO_DOUBLE = 4,
    STEPS_PER_SECOND = 50,
    MIN_STEP_BYTES = 64,
};

/* After a stall, such as Ctrl-Z, it makes up for no more than this, so that the rate holds. */
#define MAX_LAG_SECONDS 1.0

static double now(void)
{
    return clock_seconds(CLOCK_MONOTONIC);
}

static void sleep_until(double time)
{
    for (double left; (left = fmin(time - now(), 3600)) > 0;)
        nanosleep(&(struct timespec){ (time_t)left, (long)(fmod(left, 1) * 1e9) }, NULL);
}

static void volunteer_as_victim(void)
{
    CLEANUP(closep) int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);

    if (fd < 0 || write(fd, "1000", 4) != 4)
        log_warning("cannot volunteer as the first OOM victim, so the kernel may kill another process: %m");
}

/* The most to take at once: little enough for the rate to look smooth, and whole pages if it can be. */
static size_t step_for(const EatOptions *options)
{
    size_t bytes = (size_t)fmin(options->bytes_per_second / STEPS_PER_SECOND, MAX_CHUNK_BYTES);
    size_t page = (size_t)sysconf(_SC_PAGESIZE), unit = bytes >= page ? page : MIN_STEP_BYTES;

    return MAX(bytes / unit, 1) * unit;
}

/* Goes on until --max, the deadline, or the refusal of the smallest chunk. */
static void eat(const EatOptions *options, Allocations *held, volatile uint64_t *refusals, uint64_t max_bytes,
                double deadline)
{
    size_t step = step_for(options), chunk = step;
    unsigned successes = 0;
    double due = now();

    while (*held->obtained_bytes < max_bytes) {
        uint64_t before = *held->obtained_bytes;
        size_t bytes = (size_t)MIN(chunk, max_bytes - before);

        sleep_until(fmin(due + (double)bytes / options->bytes_per_second, deadline));
        if (now() >= deadline)
            return;
        bool taken = options->shape->take(held, bytes);
        due += (double)(*held->obtained_bytes - before) / options->bytes_per_second;
        due = fmax(due, now() - MAX_LAG_SECONDS);

        if (taken) {
            if (++successes % SUCCESSES_TO_DOUBLE == 0)
                chunk = MIN(2 * chunk, step);
            continue;
        }
        /* malloc asks the kernel for 128 KiB more than it needs, which would leave that much room unused. */
        bool was_padded = (*refusals)++ == 0 && mallopt(M_TOP_PAD, 0);
        if (bytes <= MIN_CHUNK_BYTES && !was_padded)
            return;
        chunk = MIN(MAX(bytes / 2 / MIN_CHUNK_BYTES, 1) * MIN_CHUNK_BYTES, step);
        successes = 0;
    }
}

void eat_as_child(const EatOptions *options, Progress *progress, pid_t parent)
{
    /* The seed differs between eaters, or KSM would merge them with each other. */
    Allocations held = { &progress->obtained_bytes,
                         .noise = (uint64_t)getpid() << 40 ^ (uint64_t)(now() * 1e9) };

    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
        _exit(EXIT_FAILURE);
    volunteer_as_victim();
    eat(options, &held, &progress->refusals, options->max_bytes, INFINITY);

    double deadline = now() + options->hold_seconds;
    progress->holding = true;
    if (!options->shape->grows) {
        uint64_t uncounted = 0;

        held.obtained_bytes = &uncounted;
        eat(options, &held, &progress->refusals, UINT64_MAX, deadline);
    }
    sleep_until(deadline);
    _exit(EXIT_SUCCESS);
}
