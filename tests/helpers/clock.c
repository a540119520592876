/*
 * Preloaded into the daemon, this makes CLOCK_BOOTTIME show the seconds in the file that TEST_CLOCK_FILE
 * names, as a native int64_t. Forecasts run on that clock and timers on another, so a test can stage an hour
 * in seconds. A second int64_t holds the seconds by which CLOCK_REALTIME is stepped, and a negative first one
 * leaves CLOCK_BOOTTIME real. A third, unless it is 0, is a Unix time at which CLOCK_REALTIME stands but for
 * those steps.
 */
#include <err.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static const volatile int64_t *seconds;
static _Atomic long readings;

__attribute__((constructor)) static void map_clock(void)
{
    const char *path = getenv("TEST_CLOCK_FILE");
    int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    void *mapping = mmap(NULL, 3 * sizeof *seconds, PROT_READ, MAP_SHARED, fd, 0);

    if (mapping == MAP_FAILED)
        err(1, "cannot map TEST_CLOCK_FILE");
    close(fd);
    seconds = mapping;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the header has reserved names */
int clock_gettime(clockid_t clock, struct timespec *ret)
{
    if (clock == CLOCK_REALTIME && seconds && seconds[2] != 0) {
        *ret = (struct timespec){ .tv_sec = seconds[2] + seconds[1], .tv_nsec = ++readings };
        return 0;
    }
    if (clock != CLOCK_BOOTTIME || !seconds || *seconds < 0) {
        int result = (int)syscall(SYS_clock_gettime, clock, ret);

        if (result == 0 && clock == CLOCK_REALTIME && seconds)
            ret->tv_sec += seconds[1];
        return result;
    }
    /* Like the real one, it never gives the same answer twice. */
    *ret = (struct timespec){ .tv_sec = *seconds, .tv_nsec = ++readings };
    return 0;
}
