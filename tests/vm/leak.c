/*
 * Takes anonymous memory, and then holds it until it is killed.
 *
 *   leak 32M        at once
 *   leak 1G 512K    at 512 KiB a second
 */
#include <err.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/units.h"

enum {
    STEP_MICROSECONDS = 50000
};

static size_t size_argument(const char *text)
{
    double bytes;

    if (parse_size(text, &bytes) < 0 || bytes < 1)
        errx(2, "\"%s\" is not a size such as 32M", text);
    return (size_t)bytes;
}

int main(int argc, char **argv)
{
    if (argc < 2 || argc > 3)
        errx(2, "usage: leak SIZE [SIZE_PER_SECOND]");

    size_t size = size_argument(argv[1]), rate = argc == 3 ? size_argument(argv[2]) : 0;
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *memory =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    if (memory == MAP_FAILED)
        err(1, "cannot map %s", argv[1]);
    /* Huge pages would make it grow in jumps. A kernel without them refuses, which is as good. */
    (void)madvise(memory, size, MADV_NOHUGEPAGE);

    /* Paced by the clock, so that a slow machine keeps the rate. */
    double start = clock_seconds(CLOCK_MONOTONIC);
    for (size_t taken = 0; taken < size; taken += page) {
        while (rate && (double)taken > (double)rate * (clock_seconds(CLOCK_MONOTONIC) - start))
            usleep(STEP_MICROSECONDS);
        ((volatile char *)memory)[taken] = 1;
    }
    for (;;)
        pause();
}
