/*
 * Starts a crowd of sleeping processes, then runs a command among them.
 *
 *   unshare --pid --fork --mount-proc --kill-child crowd -n 10000 -- ps -e
 *
 * Each member is exec'd, is named crowd-NN, and touches private memory plus 1 MiB of shared memory, so that
 * it shows about 2.5 MiB resident while costing far less. It then changes only when told: each SIGUSR1
 * makes it take another MiB, or what -c says, or give that back. SIGUSR2 only wakes it. The command starts
 * once all members are ready. crowd exits with its status, and the members die with crowd. Only with -e do
 * they get the environment.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/macros.h"

/* The descriptors that a member inherits. */
enum {
    READY_FD = 100,
    SHARED_FD = 101
};

enum {
    SHARED_BYTES = 1 << 20,
    /* Well above what the kernel's per-CPU counters may hold back, so that statm always shows it. */
    DEFAULT_CHANGE_KIB = 1024,
    STACK_BYTES = 256 << 10,
    /* For every option: the largest PID that Linux allows, and 4 GiB as a number of KiB. */
    OPTION_MAX = 1 << 22,
};

typedef struct Options {
    long members;
    long names;
    long private_kib;
    long change_kib;
    long threads;
    bool keeps_environment;
} Options;

static _Noreturn void exit_with_usage(void)
{
    errx(2, "usage: crowd [-n MEMBERS=1000] [-k NAMES=50] [-m PRIVATE_KIB=128] [-c CHANGE_KIB=1024] "
            "[-t THREADS=1] [-e] -- COMMAND...");
}

static long parse_count(const char *text)
{
    char *end;
    long value = strtol(text, &end, 10);

    if (*end || value < 1 || value > OPTION_MAX)
        errx(2, "\"%s\" is not a number from 1 to %d", text, OPTION_MAX);
    return value;
}

static void *map_resident(size_t bytes, int protection, int flags, int fd)
{
    void *memory = mmap(NULL, bytes, protection, flags | MAP_POPULATE, fd, 0);

    if (memory == MAP_FAILED)
        err(1, "cannot map %zu bytes", bytes);
    return memory;
}

static void *map_private(size_t bytes)
{
    return map_resident(bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
}

static _Noreturn void *sleep_forever(UNUSED void *argument)
{
    for (;;)
        pause();
}

static void start_threads(long count)
{
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    for (long i = 0; i < count; i++) {
        errno = pthread_create(&thread, &attributes, sleep_forever, NULL);
        if (errno)
            err(1, "cannot start a thread");
    }
    pthread_attr_destroy(&attributes);
}

static void await_change(const sigset_t *signals)
{
    for (int number = 0; number != SIGUSR1;)
        sigwait(signals, &number);
}

static _Noreturn void member_run(const char *name, long private_kib, long change_kib, long threads)
{
    sigset_t change;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, name);
    sigemptyset(&change);
    sigaddset(&change, SIGUSR1);
    sigaddset(&change, SIGUSR2);
    sigprocmask(SIG_BLOCK, &change, NULL);

    map_private((size_t)private_kib << 10);
    map_resident(SHARED_BYTES, PROT_READ, MAP_SHARED, SHARED_FD);
    start_threads(threads - 1);

    if (write(READY_FD, "", 1) != 1)
        err(1, "cannot report being ready");
    close(READY_FD);
    close(SHARED_FD);

    for (;;) {
        await_change(&change);
        void *extra = map_private((size_t)change_kib << 10);
        await_change(&change);
        munmap(extra, (size_t)change_kib << 10);
    }
}

static void member_spawn(const Options *options, long index)
{
    char name[32], flag[] = "--member", private_kib[32], change_kib[32], threads[32];
    char *arguments[] = { name, flag, private_kib, change_kib, threads, NULL }, *environment[] = { NULL };

    snprintf(name, sizeof name, "crowd-%02ld", index % options->names);
    snprintf(private_kib, sizeof private_kib, "%ld", options->private_kib);
    snprintf(change_kib, sizeof change_kib, "%ld", options->change_kib);
    snprintf(threads, sizeof threads, "%ld", options->threads);
    errno = posix_spawn(NULL, "/proc/self/exe", NULL, NULL, arguments,
                        options->keeps_environment ? environ : environment);
    if (errno)
        err(1, "cannot start member %ld", index);
}

static void crowd_spawn(const Options *options)
{
    int ready[2], shared = memfd_create("crowd", MFD_CLOEXEC);
    long alive = 0;
    char buffer[4096];

    if (shared < 0 || ftruncate(shared, SHARED_BYTES) < 0 || pipe2(ready, O_CLOEXEC) < 0 ||
        dup2(ready[1], READY_FD) < 0 || dup2(shared, SHARED_FD) < 0)
        err(1, "cannot prepare the members' descriptors");
    for (long i = 0; i < options->members; i++)
        member_spawn(options, i);
    close(ready[1]);
    close(shared);
    close(READY_FD);
    close(SHARED_FD);

    /* One byte comes from each member, and the end of the file once each is ready or dead. */
    for (ssize_t length; (length = read(ready[0], buffer, sizeof buffer)) > 0;)
        alive += length;
    close(ready[0]);
    if (alive != options->members)
        errx(1, "only %ld of %ld members started", alive, options->members);
}

static int command_run(char **arguments)
{
    pid_t command;
    int status;

    errno = posix_spawnp(&command, arguments[0], NULL, NULL, arguments, environ);
    if (errno)
        err(127, "cannot run %s", arguments[0]);

    /* Reap everything, since crowd is usually PID 1 of its namespace. */
    for (;;) {
        pid_t done = wait(&status);
        if (done < 0)
            err(1, "cannot wait for %s", arguments[0]);
        if (done == command)
            return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    }
}

int main(int argc, char **argv)
{
    Options options = {
        .members = 1000, .names = 50, .private_kib = 128, .change_kib = DEFAULT_CHANGE_KIB, .threads = 1
    };

    if (argc == 5 && streq(argv[1], "--member"))
        member_run(argv[0], parse_count(argv[2]), parse_count(argv[3]), parse_count(argv[4]));

    for (int option; (option = getopt(argc, argv, "+n:k:m:c:t:e")) != -1;) {
        if (option == 'n')
            options.members = parse_count(optarg);
        else if (option == 'k')
            options.names = parse_count(optarg);
        else if (option == 'm')
            options.private_kib = parse_count(optarg);
        else if (option == 'c')
            options.change_kib = parse_count(optarg);
        else if (option == 't')
            options.threads = parse_count(optarg);
        else if (option == 'e')
            options.keeps_environment = true;
        else
            exit_with_usage();
    }
    if (optind == argc)
        exit_with_usage();

    crowd_spawn(&options);
    return command_run(argv + optind);
}
