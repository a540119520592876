#include "cli/run/trial.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/file.h"

/* No socket can be under this, so the agent on trial reaches no daemon. */
#define NO_DAEMON "/dev/null"

enum {
    PATIENCE_SECONDS = 20,
    EXIT_NOT_LOADED = 255,

    /* The daemon has about ten threads and helpers, which must be a small part of what is left. */
    MIN_SPARE_TASKS = 100,
};

/* The result of `attempt` is its exit status. Returns a status as from wait(), or a negative errno. */
static int try_in_child(int (*attempt)(const void *context), const void *context)
{
    pid_t pid = fork();
    int status;

    if (pid == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
        setenv("MEMMON_RUNTIME_DIR", NO_DAEMON, true);
        alarm(PATIENCE_SECONDS);
        _exit(attempt(context));
    }
    return pid < 0 || waitpid(pid, &status, 0) < 0 ? -errno : status;
}

static int use_socket(UNUSED const void *context)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return errno;
    /* These fail. It matters only that they return. */
    (void)connect(fd, &(struct sockaddr){ .sa_family = AF_UNIX }, sizeof(struct sockaddr));
    (void)sendmsg(fd, &(struct msghdr){ 0 }, MSG_NOSIGNAL);
    return 0;
}

typedef struct TaskCount {
    int procfs_fd;
    rlim_t tasks;
} TaskCount;

/* The folder "task" has a link for each thread, and two of its own. */
static int count_tasks(const struct dirent64 *entry, void *context)
{
    TaskCount *count = context;
    char path[sizeof entry->d_name + sizeof "/task"];
    struct stat status;

    snprintf(path, sizeof path, "%s/task", entry->d_name);
    if (entry->d_type == DT_DIR && fstatat(count->procfs_fd, path, &status, 0) == 0 &&
        status.st_uid == getuid())
        count->tasks += status.st_nlink - 2;
    return 0;
}

static bool has_spare_tasks(void)
{
    struct rlimit limit;

    if (getuid() == 0 || getrlimit(RLIMIT_NPROC, &limit) < 0 || limit.rlim_cur == RLIM_INFINITY)
        return true;

    CLEANUP(closep) int procfs_fd = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    TaskCount count = { procfs_fd, 0 };
    (void)directory_list(procfs_fd, count_tasks, &count);
    return count.tasks + MIN_SPARE_TASKS <= limit.rlim_cur;
}

static int judge(int status, const char *subject, Error *error)
{
    if (status < 0)
        return error_set(error, status, "no process can be started to try %s: %s", subject,
                         strerror(-status));
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGSYS)
        return error_set(error, -EPERM, "a seccomp filter forbids the system calls of %s", subject);
    if (WIFSIGNALED(status))
        return error_set(error, -EIO, "a trial of %s ended with signal %d", subject, WTERMSIG(status));
    if (status != 0)
        return error_set(error, -EIO, "%s cannot start: %s", subject, strerror(WEXITSTATUS(status)));
    return 0;
}

int trial_daemon(Error *error)
{
    if (!has_spare_tasks())
        return error_set(error, -EAGAIN,
                         "the limit on processes (ulimit -u) leaves too few for a private daemon");
    return judge(try_in_child(use_socket, NULL), "the private daemon", error);
}

/* Any of the agent's functions that needs the table says why there is none. */
static int load_agent(const void *path)
{
    void *library = dlopen(path, RTLD_NOW);
    int (*disable_sampling)(void) = library ? dlsym(library, "memmon_disable_sampling") : NULL;

    return disable_sampling ? -disable_sampling() : EXIT_NOT_LOADED;
}

int trial_native_agent(const char *library, Error *error)
{
    int status = try_in_child(load_agent, library);

    switch (status >= 0 && WIFEXITED(status) ? WEXITSTATUS(status) : 0) {
    case EXIT_NOT_LOADED:
        return error_set(error, -ENOEXEC, "%.300s cannot be loaded", library);
    case EFBIG:
        return error_set(error, -EFBIG, "the agent's table needs a limit on file size (ulimit -f) of 8 MB");
    default:
        return judge(status, "the agent", error);
    }
}

typedef struct Launch {
    const RuntimeInfo *info;
    const char *program, *word;
} Launch;

static int start_launcher(const void *context)
{
    const Launch *launch = context;
    const RuntimeInfo *info = launch->info;
    const char *argv[1 + ARRAY_SIZE(info->trial_arguments)] = { launch->program };
    int null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);

    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(null_fd, fd);
    /* The user's options may open ports or write files. */
    for (const char *const *name = info->other_variables; *name; name++)
        unsetenv(*name);
    setenv(info->variable, launch->word, true);
    memcpy(argv + 1, info->trial_arguments, sizeof info->trial_arguments);
    execvp(launch->program, (char *const *)argv);
    return errno;
}

int trial_launcher(const RuntimeInfo *info, const char *program, const char *word, Error *error)
{
    if (try_in_child(start_launcher, &(Launch){ info, program, word }) != 0)
        return error_set(error, -ENOTSUP, "this %s does not start with the %s agent", info->title,
                         info->title);
    return 0;
}
