/* A program whose heap a test dictates, and which knows nothing of the agent: heap [NAME [COMMAND...]]
 *
 * It is built optimised and without frame pointers. As subject.c does, it prints "ok PID", and answers each
 * command with "ok NUMBER". Those in its arguments come before those on standard input.
 *
 *   cache BYTES         keep about this much, in objects of mixed sizes; answers the exact amount
 *   keep SIZE COUNT     keep and touch objects of one size
 *   release             free all that was kept
 *   churn SIZE COUNT    allocate and free at once
 *   descend DEPTH       keep an object that is allocated under this many calls
 *   serve BYTES         leak this much a second, amid heavy churn, until the input has more or closes
 *   worker BYTES        fork a child that only leaks, until the input closes; answers its PID
 *   exec [VARIABLE]     start again, without this environment variable
 *   seal                forbid tracing, as ssh-agent does
 *   pause               wait to be killed
 *
 * Tests find lines by the comments that begin with "site:". */

#include <err.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "base/macros.h"

#define NOINLINE __attribute__((noinline))

enum {
    LEAK_SIZE = 20000,
    CHURN_SIZE = 1000,
    TICK_MILLISECONDS = 10,
    CHURNS_PER_TICK = 10000,
};

static void *kept; /* a list, linked through each object's first word */

/* Hides the pointer's fate, or the compiler would leave out the allocation. */
static void *escape(void *object)
{
    if (!object)
        errx(EXIT_FAILURE, "out of memory");
    __asm__ volatile("" : : "r"(object) : "memory");
    return object;
}

static void keep(void *object)
{
    *(void **)escape(object) = kept;
    kept = object;
}

NOINLINE static long fill_cache(long bytes, UNUSED long unused)
{
    static const long sizes[] = { 24, 200, 3000, 40000, 100000 };
    long taken = 0;

    for (size_t i = 0; taken < bytes; i = (i + 1) % ARRAY_SIZE(sizes)) {
        keep(malloc((size_t)sizes[i])); /* site: cache */
        taken += sizes[i];
    }
    return taken;
}

NOINLINE static long keep_objects(long size, long count)
{
    for (long i = 0; i < count; i++)
        keep(memset(escape(malloc((size_t)size)), 1, (size_t)size)); /* site: keep */
    return 0;
}

/* All but the newest, which keeps the allocator from giving the rest back. */
static long release(UNUSED long unused, UNUSED long also_unused)
{
    for (void **newest = kept, **object; newest && (object = *newest); free(object))
        *newest = *object;
    return 0;
}

NOINLINE static long churn(long size, long count)
{
    for (long i = 0; i < count; i++)
        free(escape(malloc((size_t)size))); /* site: churn */
    return 0;
}

NOINLINE static long descend(long depth, UNUSED long unused)
{
    if (depth <= 1)
        keep(malloc(LEAK_SIZE)); /* site: bottom */
    else if (depth % 2 == 0)
        descend(depth - 1, 0); /* site: even */
    else
        escape(&(long){ descend(depth - 1, 1) }); /* site: odd */
    escape(&depth);
    return 0;
}

static inline __attribute__((always_inline)) void leak(void)
{
    escape(malloc(LEAK_SIZE)); /* site: leak */
}

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* Paced by the clock, so that a slow machine keeps the rate. */
NOINLINE static long handle_requests(long bytes_per_second, long churns, short events)
{
    double start = now();
    long leaked = 0;

    while (poll(&(struct pollfd){ STDIN_FILENO, events, 0 }, 1, TICK_MILLISECONDS) == 0) {
        for (; (double)leaked < (double)bytes_per_second * (now() - start); leaked += LEAK_SIZE)
            leak(); /* site: request */
        churn(CHURN_SIZE, churns);
    }
    return leaked;
}

static long serve(long bytes_per_second, UNUSED long unused)
{
    return handle_requests(bytes_per_second, CHURNS_PER_TICK, POLLIN);
}

static long start_worker(long bytes_per_second, UNUSED long unused)
{
    pid_t pid = fork();

    if (pid < 0)
        err(EXIT_FAILURE, "cannot fork");
    if (pid > 0)
        return pid;
    handle_requests(bytes_per_second, 0, 0);
    _exit(EXIT_SUCCESS);
}

static void answer(long number)
{
    printf("ok %ld\n", number);
    fflush(stdout);
}

static long seal(UNUSED long first, UNUSED long second)
{
    return prctl(PR_SET_DUMPABLE, 0);
}

NOINLINE static void obey(char *line)
{
    static const struct {
        const char *name;
        long (*run)(long first, long second);
    } commands[] = {
        { "cache", fill_cache }, { "keep", keep_objects }, { "release", release },     { "churn", churn },
        { "descend", descend },  { "serve", serve },       { "worker", start_worker }, { "seal", seal },
    };
    const char *name = strsep(&line, " ");

    if (streq(name, "pause"))
        pause();
    if (streq(name, "exec")) {
        if (line)
            unsetenv(line);
        execl("/proc/self/exe", "heap", NULL);
        err(EXIT_FAILURE, "cannot start again");
    }
    long first = line ? strtol(line, &line, 10) : 0, second = line ? strtol(line, NULL, 10) : 0;
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
        if (streq(commands[i].name, name)) {
            answer(commands[i].run(first, second)); /* site: command */
            return;
        }
    errx(EXIT_FAILURE, "unknown command \"%s\"", name);
}

int main(int argc, char **argv)
{
    char line[256];

    signal(SIGCHLD, SIG_IGN);
    if (argc > 1 && prctl(PR_SET_NAME, argv[1]) < 0)
        err(EXIT_FAILURE, "cannot take a name");
    answer(getpid());
    for (int i = 2; i < argc; i++)
        obey(argv[i]);
    while (fgets(line, sizeof line, stdin)) {
        line[strcspn(line, "\n")] = '\0';
        obey(line); /* site: main */
    }
    return EXIT_SUCCESS;
}
