#include "cli/run-daemon.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#include "base/cjson.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/paths.h"
#include "base/text.h"

#define PATIENCE_SECONDS 20

enum {
    RETRY_US = 5000,
    MAX_PARENT_BYTES = 56,
};

static void run_daemon(const char *program, const char *folder, pid_t followed)
{
    char pid[16];

    snprintf(pid, sizeof pid, "%d", followed);
    setpgid(0, 0);
    /* With no environment, which may hold a preload or the sockets of a service. */
    /* clang-format off */
    execle(program, program, "--follow", pid, "--config.file", "/dev/null", "--runtime-dir", folder,
           "--state-dir", folder, "--interval", "50ms", "--max-interval", "250ms", "--log.level", "error",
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

/* It holds none of the program's streams, and no signal that is meant for the program ends it. */
static void keep(const char *program, const char *folder, int leash_fd)
{
    char path[PATH_MAX], byte;
    pid_t followed = getppid();
    int null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);
    sigset_t all;

    setsid();
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    snprintf(path, sizeof path, "%s/log", folder);
    dup2(null_fd, STDIN_FILENO);
    dup2(null_fd, STDOUT_FILENO);
    dup2(open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600), STDERR_FILENO);

    pid_t daemon = fork();
    if (daemon == 0)
        run_daemon(program, folder, followed);
    while (daemon > 0 && read(leash_fd, &byte, 1) < 0 && errno == EINTR)
        continue;
    if (daemon > 0) {
        kill(-daemon, SIGKILL); /* with its symbolizer */
        kill(daemon, SIGKILL);
        waitpid(daemon, NULL, 0);
    }
    remove_folder(folder);
    _exit(EXIT_SUCCESS);
}

static int await_ready(const PrivateDaemon *daemon, Error *error)
{
    double deadline = clock_since_boot() + PATIENCE_SECONDS;
    char path[PATH_MAX], complaint[400];

    snprintf(path, sizeof path, "%s/log", daemon->folder);
    for (;; usleep(RETRY_US)) {
        CLEANUP(cJSON_Deletep) cJSON *group = NULL;

        if (private_daemon_read(daemon, &group, error) == 0)
            return 0;
        if (file_read_once_at(AT_FDCWD, path, complaint, sizeof complaint) > 0)
            return error_set(error, -EIO, "cannot start a private daemon: %s", text_trim(complaint));
        if (clock_since_boot() > deadline)
            return error_prefix(error, -ETIMEDOUT, "the private daemon did not start: ");
    }
}

int private_daemon_start(PrivateDaemon *daemon, Error *error)
{
    const char *parent = getenv("TMPDIR");
    char program[PATH_MAX], url[PATH_MAX];
    int leash[2];

    if (!product_find("memmond", SBINDIR, program))
        return error_set(error, -ENOENT, "cannot find memmond, which should be %s", program);
    if (!parent || parent[0] != '/' || strlen(parent) > MAX_PARENT_BYTES || strpbrk(parent, " :"))
        parent = "/tmp";
    snprintf(daemon->folder, sizeof daemon->folder, "%.*s/memmon-run-XXXXXX", MAX_PARENT_BYTES, parent);
    if (!mkdtemp(daemon->folder))
        return error_set(error, -EIO, "cannot make a folder in %s: %m", parent);

    pid_t keeper = pipe2(leash, O_CLOEXEC) < 0 ? -1 : fork();
    if (keeper < 0) {
        error_set(error, -EIO, "cannot start a private daemon: %m");
        remove_folder(daemon->folder);
        return -EIO;
    }
    if (keeper == 0) {
        close(leash[1]);
        keep(program, daemon->folder, leash[0]);
    }
    close(leash[0]);
    daemon->keeper = keeper;
    daemon->leash_fd = leash[1];
    snprintf(url, sizeof url, "unix:%s/" API_SOCKET_NAME, daemon->folder);
    return client_new(url, &daemon->client, error) < 0 ? -EIO : await_ready(daemon, error);
}

void private_daemon_stop(PrivateDaemon *daemon)
{
    if (daemon->client)
        client_free(TAKE_POINTER(daemon->client));
    if (daemon->keeper == 0)
        return;
    close(daemon->leash_fd);
    while (waitpid(daemon->keeper, NULL, 0) < 0 && errno == EINTR)
        continue;
    daemon->keeper = 0;
}

int private_daemon_read(const PrivateDaemon *daemon, cJSON **ret, Error *error)
{
    CLEANUP(cJSON_Deletep) cJSON *list = NULL;
    int r = client_get(daemon->client, "/api/v1/groups?group=followed", &list, error);

    if (r < 0)
        return r;
    cJSON *group = cJSON_DetachItemFromArray(member(list, "groups"), 0);
    if (!group)
        return error_set(error, -EBADMSG, "the private daemon follows nothing");
    cJSON_AddNumberToObject(group, "time", member_or_zero(list, "time"));
    *ret = group;
    return 0;
}

void private_daemon_catch_up(const PrivateDaemon *daemon)
{
    double deadline = clock_since_boot() + PATIENCE_SECONDS, last_time = 0;
    Error error;

    /* The poll that is found first may have been made before. */
    for (int polls = 0; polls < 2 && clock_since_boot() < deadline; usleep(RETRY_US)) {
        CLEANUP(cJSON_Deletep) cJSON *group = NULL;

        if (private_daemon_read(daemon, &group, &error) < 0)
            return;
        polls += member_or_zero(group, "time") != last_time;
        last_time = member_or_zero(group, "time");
    }
}
