/* spinner [LIBRARY...]: loads the libraries, and then only computes. On SIGUSR1 it prints how many
 * nanoseconds its longest pause has lasted since the last time. */
#include <dlfcn.h>
#include <err.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    /* So that it is nearly always in its own code, and not in the clock's. */
    STEPS_PER_READING = 20000
};

static volatile sig_atomic_t is_asked = 1;

static void on_signal(int number)
{
    is_asked = number;
}

static int64_t nanoseconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        if (!dlopen(argv[i], RTLD_NOW))
            errx(EXIT_FAILURE, "%s", dlerror());
    signal(SIGUSR1, on_signal);

    for (int64_t before = nanoseconds(), longest = 0;;) {
        for (volatile int i = 0; i < STEPS_PER_READING; i++)
            continue;

        int64_t now = nanoseconds();
        longest = now - before > longest ? now - before : longest;
        before = now;
        if (is_asked) {
            is_asked = 0;
            printf("%lld\n", (long long)longest);
            fflush(stdout);
            longest = 0;
        }
    }
}
