/* Starts short-lived processes at a steady rate, or as fast as it can if that is slower: churn RATE COUNT
 *
 * Each touches some memory and lives for 20 ms. At the end it prints the rate that it reached. */

#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/macros.h"

enum {
    LIFE_US = 20000,
    NAMES = 50,
    MAX_ALIVE = 200,
};

static _Noreturn void live_briefly(long number)
{
    static char memory[64 << 10];
    char name[32];

    snprintf(name, sizeof name, "brief-%ld", number % NAMES);
    prctl(PR_SET_NAME, name);
    explicit_bzero(memory, sizeof memory);
    usleep(LIFE_US);
    _exit(0);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: churn RATE COUNT");
    double rate = strtod(argv[1], NULL), start = clock_seconds(CLOCK_MONOTONIC);
    long count = strtol(argv[2], NULL, 10), alive = 0;

    for (long i = 0; i < count; i++, alive++) {
        double early = start + (double)i / rate - clock_seconds(CLOCK_MONOTONIC);

        if (early > 0)
            usleep((useconds_t)(early * 1e6));
        while (waitpid(-1, NULL, alive < MAX_ALIVE ? WNOHANG : 0) > 0)
            alive--;
        pid_t pid = fork();
        if (pid < 0)
            err(1, "cannot fork");
        if (pid == 0)
            live_briefly(i);
    }
    printf("%.0f\n", (double)count / (clock_seconds(CLOCK_MONOTONIC) - start));
    while (wait(NULL) > 0)
        continue;
    return 0;
}
