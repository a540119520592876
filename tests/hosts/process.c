/* Scenarios about descriptors, threads, forks, limits and privileges. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host.h"

enum {
    OWN_FILES = 16,
    WORKERS = 3,
    MAX_DESCRIPTOR = 1024,
};

static void expect_no_descriptors_from(int first)
{
    for (int fd = first; fd < MAX_DESCRIPTOR; fd++)
        EXPECT(fcntl(fd, F_GETFD) < 0);
}

void reopen_descriptors(void)
{
    churn();
    expect_no_descriptors_from(3);
    for (int fd = 3; fd < MAX_DESCRIPTOR; fd++)
        close(fd);
    for (int fd = 3; fd < 3 + OWN_FILES; fd++)
        EXPECT(memfd_create("own", 0) == fd);

    churn();
    in_child(churn);
    keep_block();
    for (int fd = 3; fd < 3 + OWN_FILES; fd++)
        EXPECT(lseek(fd, 0, SEEK_END) == 0);
    expect_no_descriptors_from(3 + OWN_FILES);
}

static int hold_loader_lock(struct dl_phdr_info *info, size_t size, void *barrier)
{
    (void)info, (void)size;
    pthread_barrier_wait(barrier);
    pthread_barrier_wait(barrier);
    return 1;
}

static void *iterate_objects(void *barrier)
{
    dl_iterate_phdr(hold_loader_lock, barrier);
    return NULL;
}

static void keep_block_and_pause(void)
{
    keep_block();
    pause_at("child");
}

/* The child inherits the lock, without the thread that would release it. */
void fork_in_loader(void)
{
    pthread_barrier_t barrier;
    pthread_t thread;

    pthread_barrier_init(&barrier, NULL, 2);
    EXPECT(pthread_create(&thread, NULL, iterate_objects, &barrier) == 0);
    pthread_barrier_wait(&barrier);
    in_child(keep_block_and_pause);
    pthread_barrier_wait(&barrier);
    pthread_join(thread, NULL);
}

void unshare_user(void)
{
    churn();
    /* A process with threads gets EINVAL, before the kernel asks whether it may. */
    EXPECT(unshare(CLONE_NEWUSER) == 0 || errno != EINVAL);
    keep_block();
}

void limit_file_size(void)
{
    EXPECT(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 4096, 4096 }) == 0);
    churn();
    in_child(churn);
}

void fork_later(void)
{
    void *inherited = keep_block();

    pause_at("started");
    if (fork() == 0) {
        free(inherited);
        churn();
        used(malloc(1));
        pause_at("child");
        _exit(EXIT_SUCCESS);
    }
    int status;
    EXPECT(wait(&status) > 0 && status == 0);
    churn();
}

/* The loader would not preload from a path into a setuid program. */
void load_library(void)
{
    EXPECT(dlopen(scenario_argument, RTLD_NOW) != NULL);
    churn();
    pause_at(getauxval(AT_SECURE) ? "secure" : "ordinary");
}

void daemonize(void)
{
    keep_block();
    pause_at("started");
    if (fork() > 0)
        _exit(EXIT_SUCCESS);
    dprintf(STDOUT_FILENO, "%d\n", getpid());
}

NAMED static void work(int ready_fd)
{
    used(keep_block());
    EXPECT(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && write(ready_fd, "", 1) == 1);
    pause();
}

/* The parent's block outlives its own hold on it, in the workers. */
void fork_workers(void)
{
    void *shared = keep_block();
    int ends[2];
    char byte;

    EXPECT(pipe(ends) == 0);
    for (int i = 0; i < WORKERS; i++) {
        if (fork() == 0)
            work(ends[1]);
        EXPECT(read(ends[0], &byte, 1) == 1);
    }
    pause_at("forked");
    free(shared);
}
