#include "cli/sizeof/maker.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "base/buffer.h"

#define PLACEHOLDER "{}"

bool maker_takes_count(char *const *words)
{
    for (; *words; words++)
        if (strstr(*words, PLACEHOLDER))
            return true;
    return false;
}

/* With its terminator. */
static void append_word(Buffer *text, const char *word, int count)
{
    for (const char *mark; (mark = strstr(word, PLACEHOLDER)); word = mark + strlen(PLACEHOLDER))
        buffer_printf(text, "%.*s%d", (int)(mark - word), word, count);
    buffer_append(text, word, strlen(word) + 1);
}

static int spawn(char *const *words, int count, pid_t *ret)
{
    CLEANUP(buffer_done) Buffer text = { 0 };
    posix_spawn_file_actions_t actions;
    size_t length = 0;

    do
        append_word(&text, words[length], count);
    while (words[++length]);

    CLEANUP(freep) char **argv = calloc(length + 1, sizeof *argv);
    if (!argv || text.failed || posix_spawn_file_actions_init(&actions) != 0)
        return -ENOMEM;
    argv[0] = text.data;
    for (size_t i = 1; i < length; i++)
        argv[i] = strchr(argv[i - 1], '\0') + 1;

    int r = posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    if (r == 0)
        r = posix_spawnp(ret, argv[0], &actions, NULL, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    return -r;
}

int maker_run(char *const *words, int count, Error *error)
{
    pid_t child = 0;
    int status;

    /* If our parent left it ignored, the kernel would discard the status. */
    signal(SIGCHLD, SIG_DFL);

    int r = spawn(words, count, &child);
    if (r < 0)
        return error_set(error, -ECHILD, "cannot run \"%.80s\": %s", words[0], strerror(-r));
    while (waitpid(child, &status, 0) < 0)
        if (errno != EINTR)
            return error_set(error, -ECHILD, "cannot wait for \"%.80s\": %s", words[0], strerror(errno));
    if (WIFSIGNALED(status))
        return error_set(error, -ECHILD, "\"%.80s\" died of signal %d (%s), so nothing was measured",
                         words[0], WTERMSIG(status), strsignal(WTERMSIG(status)));
    if (WEXITSTATUS(status) != 0)
        return error_set(error, -ECHILD, "\"%.80s\" exited with status %d, so nothing was measured", words[0],
                         WEXITSTATUS(status));
    return 0;
}
