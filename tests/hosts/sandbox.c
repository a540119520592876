/* Scenarios in which the host installs a seccomp filter. The argument names the way; see install(). */
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#include "host.h"

enum {
    SANDBOXED_BLOCKS = 20000, /* enough live samples that a table which starts small must grow */
    MAX_CALLS = 16,
    FIBER_BYTES = 128 << 10,
};

/* The filter gives the listed calls one action, and all others another. */
typedef struct Policy {
    uint32_t listed;
    uint32_t others;
    const int *calls;
    size_t count;
} Policy;

/* Besides the scenarios' own, what the C library's malloc() and fork() need. */
static const int needed[] = {
    SYS_read,  SYS_write,    SYS_brk,        SYS_getrandom,
    SYS_clone, SYS_wait4,    SYS_exit_group, SYS_set_robust_list,
#ifndef __GLIBC__
    SYS_mmap,  SYS_mprotect, SYS_munmap,     SYS_madvise,
#endif
};
static const Policy tight = { SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS, needed,
                              sizeof needed / sizeof *needed };

static const int unwanted[] = { SYS_socket, SYS_memfd_create };
static const Policy loose = { SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW, unwanted,
                              sizeof unwanted / sizeof *unwanted };

static bool way_is(const char *name)
{
    return strcmp(scenario_argument, name) == 0;
}

/* As an inline system call does, this goes past any preloaded library. */
static long call_unseen(long number, long a, long b, const void *c)
{
    long (*call)(long, ...) = dlsym(dlopen("libc.so.6", RTLD_NOW | RTLD_NOLOAD), "syscall");

    return call(number, a, b, c, 0L, 0L);
}

static void install_by_libseccomp(const Policy *policy)
{
    void *library = dlopen("libseccomp.so.2", RTLD_NOW);
    EXPECT(library != NULL);

    void *(*init)(uint32_t) = dlsym(library, "seccomp_init");
    int (*add)(void *, uint32_t, int, unsigned, ...) = dlsym(library, "seccomp_rule_add");
    int (*load)(void *) = dlsym(library, "seccomp_load");
    void *filter = init(policy->others);

    for (size_t i = 0; i < policy->count; i++)
        EXPECT(add(filter, policy->listed, policy->calls[i], 0) == 0);
    EXPECT(load(filter) == 0);
}

static void install(const Policy *policy)
{
    struct sock_filter rules[2 * MAX_CALLS + 2] = { BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
                                                             offsetof(struct seccomp_data, nr)) };
    struct sock_fprog program = { 1, rules };

    if (way_is("libseccomp")) {
        install_by_libseccomp(policy);
        return;
    }
    for (size_t i = 0; i < policy->count; i++) {
        rules[program.len++] =
            (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, policy->calls[i], 0, 1);
        rules[program.len++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, policy->listed);
    }
    rules[program.len++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, policy->others);

    /* In each way, the agent can see only the one call that it is named for. */
    if (way_is("no-new-privileges"))
        EXPECT(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    else
        EXPECT(call_unseen(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1, NULL) == 0);
    if (way_is("prctl"))
        EXPECT(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
    else if (way_is("seccomp"))
        EXPECT(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program) == 0);
    else
        EXPECT(call_unseen(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program) == 0);
}

/* A filter that the agent cannot see coming must let it ask. */
static void install_in_parent(void)
{
    install(way_is("unseen") ? &loose : &tight);
}

/* Not in_child(), whose alarm the filter forbids. */
static void run_in(pid_t child, void (*function)(void))
{
    int status;

    if (child == 0) {
        function();
        _exit(EXIT_SUCCESS);
    }
    EXPECT(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

NAMED static void keep_many(void)
{
    for (int i = 0; i < SANDBOXED_BLOCKS; i++)
        used(malloc(100));
}

void enter_sandbox(void)
{
    install(&tight);
    keep_many();
    pause_at("sandboxed");
    churn();
}

void sandbox_child(void)
{
    run_in(fork(), enter_sandbox);
}

void sandbox_clone(void)
{
    run_in((pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0), enter_sandbox);
}

void sandbox_parent(void)
{
    install_in_parent();
    run_in(fork(), churn);
    keep_block();
}

void sandbox_exec(void)
{
    install(&loose);
    EXPECT(execl("/proc/self/exe", "host", "churn", NULL) == 0);
}

#ifdef __GLIBC__

NAMED static void cross_pages(void)
{
    char buffer[FIBER_BYTES / 2];

    used(buffer);
    used(keep_block());
    used(buffer);
}

/* The filter does not let it switch back. */
static void confine_fiber(void)
{
    install(&tight);
    cross_pages();
    pause_at("done");
    _exit(EXIT_SUCCESS);
}

void sandbox_fiber(void)
{
    static char stack[FIBER_BYTES];
    ucontext_t fiber;

    EXPECT(getcontext(&fiber) == 0);
    fiber.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof stack };
    makecontext(&fiber, confine_fiber, 0);
    setcontext(&fiber);
}

#endif

/* MEMMON_RECONNECT looks for a daemon in each new second. This clock needs no system call. */
void outlast_a_second(void)
{
    struct timespec start, now;

    install_in_parent();
    pause_at("sandboxed");
    clock_gettime(CLOCK_MONOTONIC_COARSE, &start);
    do {
        clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
        churn();
    } while (now.tv_sec == start.tv_sec);
    keep_block();
}
