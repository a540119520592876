#include "daemon/keeper.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/log.h"
#include "base/paths.h"
#include "helper/client.h"
#include "helper/protocol.h"

#define HELPER_PROGRAM "memmond-helper"

enum {
    /* Between starts of the helper, lest one that fails at once keep a core busy. */
    RESTART_PAUSE_MS = 100,

    /* In the keeper. The first is where socket activation puts it. */
    HELPER_FD = 3,
    TASK_FD = 4,
};

/* In the daemon. */
static int task_fd = -1;
static pid_t keeper_pid;

static void run_helper(const char *program, uid_t uid, const char *procfs_path, pid_t keeper)
{
    char pid[16], user[16];
    sigset_t blocked;

    /* Those that a terminal sends to the whole group are the daemon's to act on. */
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGHUP);
    sigaddset(&blocked, SIGINT);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    if (prctl(PR_SET_PDEATHSIG, (unsigned long)SIGKILL) < 0 || getppid() != keeper)
        _exit(EXIT_FAILURE);
    close(TASK_FD);
    snprintf(pid, sizeof pid, "%d", getpid());
    snprintf(user, sizeof user, "%u", uid);
    setenv("LISTEN_PID", pid, true);
    setenv("LISTEN_FDS", "1", true);
    execl(program, program, "--user", user, "--path.procfs", procfs_path, NULL);
    log_error("cannot run %s: %m", program);
    _exit(EXIT_FAILURE);
}

/* Returns false once the daemon has ended. */
static bool serve_task(const KeeperFiles *files)
{
    char name[PATH_MAX] = "";
    uint32_t task;
    CLEANUP(packet_close_fds) Packet request = { { &task, sizeof task }, .body = { name, sizeof name - 1 } };
    int r = packet_receive(TASK_FD, &request);

    if (r < 0 || request.fd_count != 1 || !is_reply_socket(request.fds[0], files->user.uid))
        return r != -EPIPE && r != -ECONNRESET;

    CLEANUP(closep) int fd = keeper_files_serve(files, task, name);
    Packet reply = { { &fd, sizeof fd }, .fds = { fd }, .fd_count = fd >= 0 };
    (void)packet_send(request.fds[0], NULL, 0, &reply); /* the daemon may have given up */
    return true;
}

/* Returns whether it has ended. After a failure, those who wait for it are told by losing their requests. */
static bool reap_helper(int signal_fd, pid_t helper)
{
    struct signalfd_siginfo signal;
    int status;

    if (read(signal_fd, &signal, sizeof signal) < 0 || waitpid(helper, &status, WNOHANG) <= 0)
        return false;
    while (WIFEXITED(status) && WEXITSTATUS(status) != 0 && recv(HELPER_FD, NULL, 0, MSG_DONTWAIT) >= 0)
        continue;
    return true;
}

static void keep(const KeeperFiles *files, const char *program, const char *procfs_path)
{
    pid_t helper = 0, self = getpid();
    bool pausing = false;
    sigset_t signals;

    /* So that "pkill -HUP memmond" and the like reach the daemon alone. */
    sigfillset(&signals);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    int signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);

    for (bool running = signal_fd >= 0; running;) {
        struct pollfd fds[] = { { TASK_FD, POLLIN, 0 },
                                { signal_fd, POLLIN, 0 },
                                { helper > 0 || pausing ? -1 : HELPER_FD, POLLIN, 0 } };

        if (poll(fds, ARRAY_SIZE(fds), pausing ? RESTART_PAUSE_MS : -1) == 0)
            pausing = false;
        if (fds[0].revents)
            running = serve_task(files);
        if (fds[1].revents && reap_helper(signal_fd, helper))
            helper = -1;
        if (running && fds[2].revents && (helper = fork()) == 0)
            run_helper(program, files->user.uid, procfs_path, self);
        if (helper < 0) {
            helper = 0;
            pausing = true;
        }
    }
    if (helper > 0 && kill(helper, SIGKILL) == 0)
        waitpid(helper, NULL, 0);
}

/* It holds none of the daemon's listeners, tables or locks. */
static bool keep_only(int helper_end, int task_end)
{
    int helper_copy = fcntl(helper_end, F_DUPFD, TASK_FD + 1),
        task_copy = fcntl(task_end, F_DUPFD, TASK_FD + 1);

    if (helper_copy < 0 || task_copy < 0 || dup2(helper_copy, HELPER_FD) < 0 || dup2(task_copy, TASK_FD) < 0)
        return false;
    closefrom(TASK_FD + 1);
    return true;
}

int keeper_start(const KeeperFiles *files, const char *procfs_path)
{
    static const int on = 1;
    int helper_ends[2] = { -1, -1 }, task_ends[2] = { -1, -1 };
    char program[PATH_MAX];
    bool has_helper = product_find(HELPER_PROGRAM, PKGLIBEXECDIR, program);
    int r = socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, helper_ends) < 0 ||
                    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, task_ends) < 0 ||
                    setsockopt(helper_ends[1], SOL_SOCKET, SO_PASSCRED, &on, sizeof on) < 0 ||
                    (keeper_pid = fork()) < 0
                ? -errno
                : 0;

    if (r == 0 && keeper_pid == 0) {
        prctl(PR_SET_NAME, "memmond-keeper");
        umask(0022);
        if (keep_only(helper_ends[1], task_ends[1]))
            keep(files, program, procfs_path);
        _exit(EXIT_SUCCESS);
    }
    if (r == 0 && !has_helper)
        log_warning("%s is missing, so there is no helper; see PRIVILEGES in memmond(8)", program);
    if (r == 0 && has_helper)
        helper_use_socket(TAKE_FD(helper_ends[0]));
    if (r == 0) {
        task_fd = TAKE_FD(task_ends[0]);
        keeper_use_socket(task_fd);
    }
    for (int i = 0; i < 2; i++) {
        closep(&helper_ends[i]);
        closep(&task_ends[i]);
    }
    return r;
}

void keeper_check(void)
{
    if (keeper_pid <= 0 || waitpid(keeper_pid, NULL, WNOHANG) <= 0)
        return;
    keeper_pid = 0;
    helper_lose_socket();
    log_warning("memmond-keeper has been killed, so there is no helper until the daemon is restarted");
}

void keeper_stop(void)
{
    char byte;

    /* Either may be stuck in a file system, so the wait is for the end of the socket, which has a limit. */
    if (keeper_pid > 0 && shutdown(task_fd, SHUT_WR) == 0 && read(task_fd, &byte, 1) == 0)
        waitpid(keeper_pid, NULL, 0);
}
