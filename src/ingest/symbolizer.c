#include "ingest/symbolizer.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/log.h"
#include "base/paths.h"

#define PROGRAM "memmond-symbolize"

enum {
    DEADLINE_SECONDS = 30,
    OUTPUT_MAX_BYTES = 32 << 20,
};

/* Without our environment, so that DEBUGINFOD_URLS cannot send it to the network. */
static pid_t spawn(char **arguments, int input_fd, int output_fd)
{
    char *environment[] = { getenv(SHIPPED_UNIT_VARIABLE) ? (char *)SHIPPED_UNIT_VARIABLE "=1" : NULL, NULL };
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    pid_t pid = 0;

    sigemptyset(&none);
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    int r = posix_spawn_file_actions_adddup2(&actions, input_fd, STDIN_FILENO);
    if (r == 0)
        r = posix_spawn_file_actions_adddup2(&actions, output_fd, STDOUT_FILENO);
    if (r == 0)
        r = posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    if (r == 0)
        r = posix_spawn(&pid, arguments[0], &actions, &attributes, arguments, environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return r == 0 ? pid : -r;
}

static void release(Symbolizer *symbolizer)
{
    symbolizer->child = sd_event_source_disable_unref(symbolizer->child);
    symbolizer->deadline = sd_event_source_disable_unref(symbolizer->deadline);
    closep(&symbolizer->output_fd);
}

static int on_exit_of_child(UNUSED sd_event_source *source, const siginfo_t *info, void *context)
{
    Symbolizer *symbolizer = context;
    CLEANUP(buffer_done) Buffer output = { 0 };

    if (info->si_code != CLD_EXITED || info->si_status != 0)
        log_debug(PROGRAM " ended with %s %d", info->si_code == CLD_EXITED ? "status" : "signal",
                  info->si_status);
    if (lseek(symbolizer->output_fd, 0, SEEK_SET) == 0)
        (void)file_read_all(symbolizer->output_fd, OUTPUT_MAX_BYTES, &output); /* a part is of use too */
    release(symbolizer);
    symbolizer->done(&output, symbolizer->context);
    return 0;
}

static int on_deadline(UNUSED sd_event_source *source, UNUSED uint64_t time, void *context)
{
    sd_event_source_send_child_signal(((Symbolizer *)context)->child, SIGKILL, NULL, 0);
    return 0;
}

int symbolizer_start(Symbolizer *symbolizer, sd_event *event, const char *procfs_path, const Module *module,
                     const Buffer *input)
{
    CLEANUP(closep) int input_fd = memfd_create("addresses", MFD_CLOEXEC);
    CLEANUP(closep) int output_fd = memfd_create("symbols", MFD_CLOEXEC);
    char program[PATH_MAX], root[PATH_MAX], uid[16];

    if (input_fd < 0 || output_fd < 0 || pwrite(input_fd, input->data, input->length, 0) < 0)
        return -errno;
    product_find(PROGRAM, PKGLIBEXECDIR, program);
    snprintf(root, sizeof root, "%s/%d/root", procfs_path, module->pid);
    snprintf(uid, sizeof uid, "%u", module->uid);
    pid_t pid = spawn((char *[]){ program, root, (char *)module->path, (char *)module->build_id, uid, NULL },
                      input_fd, output_fd);
    if (pid < 0)
        return pid;

    symbolizer->output_fd = TAKE_FD(output_fd);
    int r = sd_event_add_child(event, &symbolizer->child, pid, WEXITED, on_exit_of_child, symbolizer);
    if (r >= 0)
        r = sd_event_add_time_relative(event, &symbolizer->deadline, CLOCK_MONOTONIC,
                                       DEADLINE_SECONDS * UINT64_C(1000000), 0, on_deadline, symbolizer);
    if (r < 0) {
        release(symbolizer);
        kill(pid, SIGKILL);
        waitpid(pid, NULL, 0);
    }
    return MIN(r, 0);
}

void symbolizer_stop(Symbolizer *symbolizer)
{
    if (!symbolizer->child)
        return;
    sd_event_source_send_child_signal(symbolizer->child, SIGKILL, NULL, 0);
    release(symbolizer);
}
