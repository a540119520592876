#include "host.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* A child that hangs must not outlive its test. */
enum {
    CHILD_PATIENCE_SECONDS = 20
};

const char *scenario_argument;

void fail(const char *condition, const char *file, int line)
{
    dprintf(STDERR_FILENO, "%s:%d: expected %s (errno: %m)\n", file, line, condition);
    _exit(EXIT_FAILURE);
}

NAMED void *keep_block(void)
{
    return used(malloc(BLOCK_BYTES));
}

NAMED void churn(void)
{
    for (size_t size = 1; size < BLOCK_BYTES; size += 97)
        free(used(malloc(size)));
}

void in_child(void (*function)(void))
{
    pid_t child = fork();
    int status;

    if (child == 0) {
        alarm(CHILD_PATIENCE_SECONDS);
        function();
        _exit(EXIT_SUCCESS);
    }
    EXPECT(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

void pause_at(const char *word)
{
    char byte;

    EXPECT(write(STDOUT_FILENO, word, strlen(word)) > 0 && write(STDOUT_FILENO, "\n", 1) == 1);
    EXPECT(read(STDIN_FILENO, &byte, 1) >= 0);
}

static const struct {
    const char *name;
    void (*run)(void);
} scenarios[] = {
    { "churn", churn },
    { "reopen-descriptors", reopen_descriptors },
    { "fork-in-loader", fork_in_loader },
    { "enter-sandbox", enter_sandbox },
    { "sandbox-child", sandbox_child },
    { "sandbox-parent", sandbox_parent },
    { "sandbox-clone", sandbox_clone },
    { "sandbox-exec", sandbox_exec },
    { "outlast-a-second", outlast_a_second },
    { "fill-limit", fill_limit },
    { "unshare-user", unshare_user },
    { "limit-file-size", limit_file_size },
    { "fork-later", fork_later },
    { "load-library", load_library },
    { "call-every-function", call_every_function },
    { "call-jemalloc", call_jemalloc },
    { "free-after-destructors", free_after_destructors },
    { "reuse-address", reuse_address },
    { "fail-realloc", fail_realloc },
    { "read-errno", read_errno },
    { "free-by-pointer", free_by_pointer },
    { "map-memory", map_memory },
    { "start-threads", start_threads },
    { "daemonize", daemonize },
    { "fork-workers", fork_workers },
    { "recurse-deeply", recurse_deeply },
    { "handle-signal", handle_signal },
    { "swap-plugins", swap_plugins },
    { "open-plugin", open_plugin },
    { "reopen-plugin", reopen_plugin },
    { "fill-stack-table", fill_stack_table },
#ifdef __GLIBC__
    { "run-small-fiber", run_small_fiber },
    { "run-large-frames", run_large_frames },
    { "sandbox-fiber", sandbox_fiber },
    { "bind-deeply", bind_deeply },
#endif
#if defined(__x86_64__) && defined(__GLIBC__)
    { "register-jit-frames", register_jit_frames },
#endif
#ifdef __x86_64__
    { "switch-stacks", switch_stacks },
#endif
};

int main(int argc, char **argv)
{
    for (size_t i = 0; argc > 1 && i < sizeof scenarios / sizeof *scenarios; i++) {
        if (strcmp(argv[1], scenarios[i].name) == 0) {
            scenario_argument = argc > 2 ? argv[2] : "";
            if (getenv("HOST_AWAITS_AGENT"))
                pause_at("ready");
            scenarios[i].run();
            pause_at("done");
            return EXIT_SUCCESS;
        }
    }
    fprintf(stderr, "usage: host SCENARIO [ARGUMENT]\n");
    return 2;
}
