#include "cli/run/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/units.h"
#include "cli/go/exit.h"
#include "cli/run/descriptors.h"

enum {
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
};

static const int passed_signals[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM };

static sighandler_t inherited_sigchld;
static volatile pid_t child;
static volatile double last_exit_time;

/* A terminal signals the whole group itself, but tells only a session's leader that it has hung up. */
static void on_signal(int number, siginfo_t *info, UNUSED void *context)
{
    int saved = errno;

    if (number == SIGCHLD)
        last_exit_time = clock_since_boot();
    else if (child > 0 && info->si_pid != child &&
             (info->si_code != SI_KERNEL || (number == SIGHUP && getsid(0) == getpid())))
        kill(child, number);
    errno = saved;
}

static void catch_signals(void)
{
    struct sigaction action = { .sa_sigaction = on_signal,
                                .sa_flags = SA_SIGINFO | SA_RESTART | SA_NOCLDSTOP };

    sigaction(SIGCHLD, &action, NULL);
    for (size_t i = 0; i < ARRAY_SIZE(passed_signals); i++)
        sigaction(passed_signals[i], &action, NULL);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        sigaction(number, &action, NULL);
    /* The status matters more than the report. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

/* Ignoring it, as a parent may have, would lose the status. */
void child_prepare(void)
{
    inherited_sigchld = signal(SIGCHLD, SIG_DFL);
}

/* Returns an errno. */
static int execute(char **argv)
{
    signal(SIGCHLD, inherited_sigchld);
    execvp(argv[0], argv);
    return errno;
}

static int refuse(const char *name, int cause)
{
    log_error("cannot run %s: %s", name, strerror(cause));
    return cause == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

int child_replace_us(char **argv)
{
    return refuse(argv[0], execute(argv));
}

int child_start(char **argv, const RunAgents *agents, const char *folder, Error *error)
{
    int report[2], cause = 0;
    sigset_t all, mask;

    if (pipe2(report, O_CLOEXEC) < 0)
        return error_set(error, -EIO, "cannot make a pipe: %m");
    CLEANUP(closep) int report_fd = report[0];

    descriptors_hide_own();
    /* Orphans stay our descendants, and so stay followed. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &mask);
    /* Not vfork(), after which the kernel would count all that we have mapped in the program's peak. */
    pid_t pid = fork();
    if (pid == 0) {
        run_agents_export(agents, folder);
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        sigprocmask(SIG_SETMASK, &mask, NULL);
        if (agents->holds_go)
            go_exit_prepare_child();
        cause = execute(argv);
        _exit(write(report[1], &cause, sizeof cause) < 0 ? EXIT_FAILURE : EXIT_CANNOT_RUN);
    }
    if (pid < 0) {
        error_set(error, -EIO, "cannot start a process: %m");
        sigprocmask(SIG_SETMASK, &mask, NULL);
        close(report[1]);
        prctl(PR_SET_CHILD_SUBREAPER, 0);
        return -EIO;
    }
    child = pid;
    catch_signals();
    /* The program may unblock a signal that it inherited as blocked. */
    sigprocmask(SIG_UNBLOCK, &all, NULL);
    close(report[1]);
    descriptors_release_inherited();
    if (read(report_fd, &cause, sizeof cause) <= 0)
        return 0;

    child = 0;
    waitpid(pid, NULL, 0);
    return refuse(argv[0], cause);
}

pid_t child_pid(void)
{
    return child;
}

bool child_has_ended(ChildEnd *end)
{
    struct rusage usage;
    int status;

    for (pid_t pid; child > 0 && (pid = wait4(-1, &status, WNOHANG, &usage)) > 0;) {
        end->peak_resident_bytes = MAX(end->peak_resident_bytes, (double)usage.ru_maxrss * KIB);
        if (pid == child) {
            child = 0;
            end->status = status;
            end->time = last_exit_time > 0 ? last_exit_time : clock_since_boot();
        }
    }
    return child == 0;
}
