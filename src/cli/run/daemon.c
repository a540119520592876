#include "cli/run/daemon.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/cjson.h"
#include "base/clock.h"
#include "base/paths.h"
#include "base/text.h"
#include "cli/run/descriptors.h"

#define PATIENCE_SECONDS 20

enum {
    RETRY_US = 5000,
    MAX_PARENT_BYTES = 56,
};

/* A soft limit is meant for the program. */
static void lift_limits(void)
{
    static const int resources[] = { RLIMIT_AS, RLIMIT_DATA, RLIMIT_FSIZE, RLIMIT_CPU };

    for (size_t i = 0; i < ARRAY_SIZE(resources); i++) {
        struct rlimit limit;

        if (getrlimit(resources[i], &limit) == 0)
            setrlimit(resources[i], &(struct rlimit){ limit.rlim_max, limit.rlim_max });
    }
}

static void run_daemon(const char *program, const char *folder, pid_t followed)
{
    char pid[16];

    snprintf(pid, sizeof pid, "%d", followed);
    setpgid(0, 0);
    lift_limits();
    /* With no environment, which may hold a preload or the sockets of a service. */
    /* clang-format off */
    execle(program, program, "--follow", pid, "--config.file", "/dev/null", "--runtime-dir", folder,
           "--state-dir", folder, "--interval", "50ms", "--max-interval", "50ms", "--log.level", "error",
           NULL, (char *[]){ NULL });
    /* clang-format on */
    dprintf(STDERR_FILENO, "%s: %m\n", program);
    _exit(EXIT_FAILURE);
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
                        UNUSED struct FTW *walk)
{
    (void)remove(path);
    return 0;
}

static void remove_folder(const char *folder)
{
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

/* It holds none of the program's descriptors, and no signal that is meant for the program ends it. */
static void supervise(const char *program, const char *folder, int stop_fd, int log_fd)
{
    char byte;
    pid_t followed = getppid();
    int null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);
    sigset_t all;

    setsid();
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    descriptors_release_inherited();
    dup2(null_fd, STDIN_FILENO);
    dup2(null_fd, STDOUT_FILENO);
    dup2(log_fd, STDERR_FILENO);
    close(log_fd);

    prctl(PR_SET_CHILD_SUBREAPER, 1UL); /* for the daemon's children */
    pid_t daemon = fork();
    if (daemon == 0)
        run_daemon(program, folder, followed);
    close(STDERR_FILENO); /* so that the log ends with the daemon */
    while (daemon > 0 && read(stop_fd, &byte, 1) < 0 && errno == EINTR)
        continue;
    if (daemon > 0) {
        kill(-daemon, SIGKILL); /* with its symbolizer, keeper and helper */
        kill(daemon, SIGKILL);
        while (wait(NULL) > 0)
            continue;
    }
    remove_folder(folder);
    _exit(EXIT_SUCCESS);
}

/* NAN unless it answers, and has polled. */
static double read_poll_time(const PrivateDaemon *daemon, Error *error)
{
    CLEANUP(cJSON_Deletep) cJSON *reply = NULL;
    const cJSON *groups;

    if (client_get_list(daemon->client, "/api/v1/groups?group=followed", "groups", &reply, &groups, error) <
        0)
        return NAN;
    error_set(error, 0, "it follows nothing");
    return cJSON_GetArraySize(groups) > 0 ? member_number(reply, "time") : NAN;
}

static int await_ready(const PrivateDaemon *daemon, int log_fd, Error *error)
{
    double deadline = clock_since_boot() + PATIENCE_SECONDS;
    char complaint[400] = "";

    while (poll(&(struct pollfd){ .fd = log_fd, .events = POLLIN }, 1, RETRY_US / 1000) <= 0) {
        if (!isnan(read_poll_time(daemon, error)))
            return 0;
        if (clock_since_boot() > deadline)
            return error_prefix(error, -ETIMEDOUT, "the private daemon did not start: ");
    }
    return error_set(error, -EIO, "the private daemon did not start: %s",
                     read(log_fd, complaint, sizeof complaint - 1) > 0 ? text_trim(complaint)
                                                                       : "it has ended");
}

static int make_folder(PrivateDaemon *daemon, Error *error)
{
    const char *parents[] = { getenv("TMPDIR"), "/tmp", getenv("XDG_RUNTIME_DIR"), "/dev/shm" };

    for (size_t i = 0; i < ARRAY_SIZE(parents); i++) {
        if (!parents[i] || parents[i][0] != '/' || strlen(parents[i]) > MAX_PARENT_BYTES)
            continue;
        snprintf(daemon->folder, sizeof daemon->folder, "%.*s/memmon-run-XXXXXX", MAX_PARENT_BYTES,
                 parents[i]);
        if (mkdtemp(daemon->folder))
            return 0;
    }
    return error_set(error, -EIO,
                     "the private daemon has no folder: set TMPDIR to one that can be written to");
}

/* Returns a descriptor for the daemon's complaints. */
static int start_supervisor(PrivateDaemon *daemon, const char *program, Error *error)
{
    int stop_pipe[2] = { -1, -1 }, log[2] = { -1, -1 };
    pid_t supervisor = pipe2(stop_pipe, O_CLOEXEC) < 0 || pipe2(log, O_CLOEXEC) < 0 ? -1 : fork();

    if (supervisor == 0) {
        close(stop_pipe[1]);
        close(log[0]);
        supervise(program, daemon->folder, stop_pipe[0], log[1]);
    }
    int r = supervisor < 0 ? error_set(error, -EIO, "the private daemon did not start: %m") : 0;
    closep(&stop_pipe[0]);
    closep(&log[1]);
    if (r < 0) {
        closep(&stop_pipe[1]);
        closep(&log[0]);
        remove_folder(daemon->folder);
        return r;
    }
    daemon->supervisor = supervisor;
    daemon->stop_fd = stop_pipe[1];
    return log[0];
}

int private_daemon_start(PrivateDaemon *daemon, Error *error)
{
    char program[PATH_MAX], url[PATH_MAX];

    if (!product_find("memmond", SBINDIR, program))
        return error_set(error, -ENOENT, "memmond is not in " SBINDIR);
    if (make_folder(daemon, error) < 0)
        return -EIO;

    CLEANUP(closep) int log_fd = start_supervisor(daemon, program, error);
    snprintf(url, sizeof url, "unix:%s/" API_SOCKET_NAME, daemon->folder);
    return log_fd < 0 || client_new(url, &daemon->client, error) < 0 ? -EIO
                                                                     : await_ready(daemon, log_fd, error);
}

void private_daemon_stop(PrivateDaemon *daemon)
{
    if (daemon->client)
        client_free(TAKE_POINTER(daemon->client));
    if (daemon->supervisor == 0)
        return;
    close(daemon->stop_fd);
    while (waitpid(daemon->supervisor, NULL, 0) < 0 && errno == EINTR)
        continue;
    daemon->supervisor = 0;
}

bool private_daemon_answers(const PrivateDaemon *daemon)
{
    Error error;

    return !isnan(read_poll_time(daemon, &error));
}

void private_daemon_catch_up(const PrivateDaemon *daemon)
{
    double deadline = clock_since_boot() + PATIENCE_SECONDS, last_time = 0;
    Error error;

    /* Every poll looks at every process, but the one that is found first may have been made before. */
    for (int polls = 0; polls < 2 && clock_since_boot() < deadline; usleep(RETRY_US)) {
        double time = read_poll_time(daemon, &error);

        if (isnan(time))
            return;
        polls += time != last_time;
        last_time = time;
    }
}
