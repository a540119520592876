#include "ingest/symbolizer.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/paths.h"
#include "base/spawn.h"
#include "base/text.h"

enum {
    FETCH_SECONDS = 5,
    SYMBOLIZE_SECONDS = 30,
    DOWNLOAD_SECONDS = 120,
    DOWNLOAD_PAUSE_SECONDS = 300,
    OUTPUT_MAX_BYTES = 32 << 20,
};

typedef struct Program {
    const char *name;
    char **arguments; /* the first is filled in */
    char **environment;
    int input_fd; /* or -1, as is the next */
    int output_fd;
    const Binary *binary;
    unsigned seconds;
    sd_event_child_handler_t on_exit;
} Program;

static pid_t spawn(const Program *program)
{
    int fds[3 + HELPER_MAX_FDS] = { program->input_fd, program->output_fd, -1 };
    size_t count = 3;

    for (size_t i = 0; program->binary && i < program->binary->fd_count; i++)
        fds[count++] = program->binary->fds[i];
    product_find(program->name, PKGLIBEXECDIR, program->arguments[0]);
    return spawn_program(program->arguments, program->environment, fds, count);
}

static void end_step(Symbolizer *symbolizer)
{
    symbolizer->child = sd_event_source_disable_unref(symbolizer->child);
    symbolizer->deadline = sd_event_source_disable_unref(symbolizer->deadline);
    symbolizer->fetch_tag++; /* an answer that comes after this is dropped */
}

static void release(Symbolizer *symbolizer)
{
    end_step(symbolizer);
    closep(&symbolizer->output_fd);
    buffer_done(&symbolizer->output);
    symbolizer->fetched = binary_unref(symbolizer->fetched);
    symbolizer->module = NULL;
}

static void finish(Symbolizer *symbolizer, int error)
{
    CLEANUP(buffer_done) Buffer output = symbolizer->output;

    symbolizer->output = (Buffer){ 0 };
    symbolizer->error = error;
    release(symbolizer);
    symbolizer->done(&output, symbolizer->context);
}

static int set_deadline(Symbolizer *symbolizer, unsigned seconds, sd_event_time_handler_t handler)
{
    return sd_event_add_time_relative(symbolizer->event, &symbolizer->deadline, CLOCK_MONOTONIC,
                                      seconds * UINT64_C(1000000), 0, handler, symbolizer);
}

static int on_child_deadline(UNUSED sd_event_source *source, UNUSED uint64_t time, void *context)
{
    sd_event_source_send_child_signal(((Symbolizer *)context)->child, SIGKILL, NULL, 0);
    return 0;
}

static int run(Symbolizer *symbolizer, const Program *program)
{
    pid_t pid = spawn(program);

    if (pid < 0)
        return pid;
    int r =
        sd_event_add_child(symbolizer->event, &symbolizer->child, pid, WEXITED, program->on_exit, symbolizer);
    if (r >= 0)
        r = set_deadline(symbolizer, program->seconds, on_child_deadline);
    if (r < 0) {
        end_step(symbolizer);
        kill(pid, SIGKILL);
        waitpid(pid, NULL, 0);
    }
    return MIN(r, 0);
}

static int on_symbolized(sd_event_source *source, const siginfo_t *info, void *context);

static int symbolize(Symbolizer *symbolizer)
{
    CLEANUP(closep) int input_fd = memfd_create("addresses", MFD_CLOEXEC);
    char *environment[] = { getenv(SHIPPED_UNIT_VARIABLE) ? (char *)SHIPPED_UNIT_VARIABLE "=1" : NULL, NULL };
    char program[PATH_MAX], root[PATH_MAX], download[PATH_MAX], uid[16], files[24];
    const Binary *binary = symbolizer->fetched ?: symbolizer->held;
    const Module *module = symbolizer->module;

    if (input_fd < 0 || (symbolizer->output_fd = memfd_create("symbols", MFD_CLOEXEC)) < 0 ||
        pwrite(input_fd, symbolizer->input->data, symbolizer->input->length, 0) < 0)
        return -errno;
    snprintf(root, sizeof root, "%s/%d/root", symbolizer->procfs_path, module->pid);
    snprintf(uid, sizeof uid, "%u", module->uid);
    snprintf(files, sizeof files, "%zu", binary ? binary->fd_count : 0);
    snprintf(download, sizeof download, "%s/%s/debuginfo", symbolizer->download_folder ?: "",
             module->build_id);

    char *arguments[] = { program,
                          root,
                          (char *)module->path,
                          (char *)module->build_id,
                          uid,
                          files,
                          symbolizer->download_folder ? download : NULL,
                          NULL };
    return run(symbolizer, &(Program){ "memmond-symbolize", arguments, environment, input_fd,
                                       symbolizer->output_fd, binary, SYMBOLIZE_SECONDS, on_symbolized });
}

static void symbolize_or_finish(Symbolizer *symbolizer)
{
    int r = symbolize(symbolizer);

    if (r < 0)
        finish(symbolizer, r);
}

static int on_downloaded(UNUSED sd_event_source *source, const siginfo_t *info, void *context)
{
    Symbolizer *symbolizer = context;
    int status = info->si_code == CLD_EXITED ? info->si_status : -1;

    end_step(symbolizer);
    if (status != EXIT_SUCCESS && status != EXIT_FAILURE) {
        log_warning("cannot download debug files from DEBUGINFOD_URLS; the next try is in %d minutes or more",
                    DOWNLOAD_PAUSE_SECONDS / 60);
        symbolizer->download_pause_end = clock_since_boot() + DOWNLOAD_PAUSE_SECONDS;
    }
    if (status == EXIT_SUCCESS)
        symbolize_or_finish(symbolizer);
    else
        finish(symbolizer, 0);
    return 0;
}

/* With our environment, for the servers, proxies and certificates. */
static bool start_download(Symbolizer *symbolizer)
{
    MissingNames missing = symbolizer->missing;
    char program[PATH_MAX];
    char *arguments[] = { program, symbolizer->download_folder, (char *)symbolizer->module->build_id, NULL };

    if (!symbolizer->download_folder || !symbolizer->module->build_id[0] || symbolizer->has_downloaded ||
        (missing != MISSING_STRIPPED && missing != MISSING_DEBUG_INFO && missing < MISSING_GONE) ||
        clock_since_boot() < symbolizer->download_pause_end)
        return false;
    symbolizer->has_downloaded = true;
    return run(symbolizer, &(Program){ "memmond-debuginfod", arguments, environ, -1, -1, NULL,
                                       DOWNLOAD_SECONDS, on_downloaded }) == 0;
}

/* Of a file that the symbolizer could not find, the helper's answer says more. */
static MissingNames find_cause(const Symbolizer *symbolizer, const siginfo_t *info)
{
    const char *output = buffer_text(&symbolizer->output);
    int status = symbolizer->fetch_status;
    char word[32] = "";

    if (info->si_code != CLD_EXITED)
        return info->si_status == SIGKILL || info->si_status == SIGXCPU || info->si_status == SIGXFSZ
                   ? MISSING_TOO_LARGE
                   : MISSING_FAILED;
    if (output[0] == '!')
        snprintf(word, sizeof word, "%.*s", (int)MIN(strcspn(output + 1, "\n"), sizeof word - 1), output + 1);

    int said = text_find(word, missing_names_words, MISSING_COUNT);
    if (said <= MISSING_NOTHING)
        return info->si_status == 0 ? MISSING_NOTHING : MISSING_FAILED;
    if (said < MISSING_GONE)
        return (MissingNames)said;
    if (status == -EPERM || status == -EACCES)
        return status == -EPERM ? MISSING_CLOSED_TO_USER : MISSING_NOT_ALLOWED;
    if (status == -EAGAIN || error_is_shortage(status))
        return MISSING_NO_ANSWER;
    return said == MISSING_NOT_ALLOWED ? MISSING_GONE : (MissingNames)said;
}

static int on_symbolized(UNUSED sd_event_source *source, const siginfo_t *info, void *context)
{
    Symbolizer *symbolizer = context;

    if (info->si_code != CLD_EXITED || info->si_status != 0)
        log_debug("memmond-symbolize ended with %s %d", info->si_code == CLD_EXITED ? "status" : "signal",
                  info->si_status);
    buffer_done(&symbolizer->output);
    if (lseek(symbolizer->output_fd, 0, SEEK_SET) == 0) /* a part is of use too */
        (void)file_read_all(symbolizer->output_fd, OUTPUT_MAX_BYTES, &symbolizer->output);
    closep(&symbolizer->output_fd);
    symbolizer->missing = find_cause(symbolizer, info);
    end_step(symbolizer);
    if (!start_download(symbolizer))
        finish(symbolizer, 0);
    return 0;
}

static void on_fetched(Binary *binary, int status, uint64_t tag, void *context)
{
    Symbolizer *symbolizer = context;

    if (tag != symbolizer->fetch_tag)
        return;
    end_step(symbolizer);
    symbolizer->fetched = binary_ref(binary);
    symbolizer->fetch_status = status;
    symbolize_or_finish(symbolizer);
}

static int on_fetch_deadline(UNUSED sd_event_source *source, UNUSED uint64_t time, void *context)
{
    on_fetched(NULL, -EAGAIN, ((Symbolizer *)context)->fetch_tag, context);
    return 0;
}

/* Files that are held may be older than a debug file that was installed since, so they come second. */
int symbolizer_start(Symbolizer *symbolizer, sd_event *event, const char *procfs_path, const Module *module,
                     const Buffer *input)
{
    symbolizer->event = event;
    symbolizer->procfs_path = procfs_path;
    symbolizer->module = module;
    symbolizer->input = input;
    symbolizer->output_fd = -1;
    symbolizer->missing = MISSING_FAILED;
    symbolizer->has_downloaded = false;

    int r = holders_fetch(symbolizer->holders, module, on_fetched, symbolizer->fetch_tag, symbolizer);
    symbolizer->fetch_status = r;
    if (r != -ENOMEM)
        r = r < 0 ? symbolize(symbolizer) : set_deadline(symbolizer, FETCH_SECONDS, on_fetch_deadline);
    if (r < 0)
        release(symbolizer);
    return MIN(r, 0);
}

void symbolizer_stop(Symbolizer *symbolizer)
{
    if (symbolizer->child)
        sd_event_source_send_child_signal(symbolizer->child, SIGKILL, NULL, 0);
    if (symbolizer->module)
        release(symbolizer);
}
