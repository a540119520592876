#include "cli/run-child.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/paths.h"
#include "base/units.h"

enum {
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
};

static const int passed_signals[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM };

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
    signal(SIGPIPE, SIG_IGN); /* the status matters more than the report */
}

static void extend_variable(const char *name, const char *prefix, const char *library, const char *folder)
{
    CLEANUP(buffer_done) Buffer value = { 0 };
    char path[PATH_MAX], link[PATH_MAX];
    const char *before = getenv(name);

    if (!product_find(library, LIBDIR, path))
        return;
    /* Neither variable can quote these. */
    snprintf(link, sizeof link, "%s/%s", folder, library);
    bool linked = strpbrk(path, " :=") && symlink(path, link) == 0;
    buffer_printf(&value, "%s%s%s%s", prefix, linked ? link : path, before ? " " : "", before ?: "");
    if (!value.failed)
        setenv(name, value.data, true);
}

static void become(char **argv, const char *folder, const sigset_t *mask, int report_fd)
{
    if (folder) {
        setenv("MEMMON_RUNTIME_DIR", folder, true);
        extend_variable("LD_PRELOAD", "", "libmemmon.so", folder);
        extend_variable("JAVA_TOOL_OPTIONS", "-agentpath:", "libmemmon-jvm.so", folder);
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigprocmask(SIG_SETMASK, mask, NULL);
    execvp(argv[0], argv);

    int cause = errno;
    _exit(write(report_fd, &cause, sizeof cause) < 0 ? EXIT_FAILURE : EXIT_CANNOT_RUN);
}

int child_start(char **argv, const char *folder, Error *error)
{
    int report[2], cause = 0;
    sigset_t all, mask;

    if (pipe2(report, O_CLOEXEC) < 0)
        return error_set(error, -EIO, "cannot make a pipe: %m");
    CLEANUP(closep) int report_fd = report[0];

    /* Orphans stay our descendants, and so stay followed. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &mask);
    /* Not vfork(), after which the kernel would count all that we have mapped in the program's peak. */
    pid_t pid = fork();
    if (pid == 0)
        become(argv, folder, &mask, report[1]);
    int r = pid < 0 ? error_set(error, -EIO, "cannot start a process: %m") : 0;
    child = pid;
    catch_signals();
    sigprocmask(SIG_SETMASK, &mask, NULL);
    close(report[1]);
    if (r < 0 || read(report_fd, &cause, sizeof cause) <= 0)
        return r;

    child = 0;
    waitpid(pid, NULL, 0);
    log_error("cannot run %s: %s", argv[0], strerror(cause));
    return cause == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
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

static bool find_program(const char *name, char ret[static PATH_MAX], struct stat *ret_status)
{
    const char *folders = strchr(name, '/') ? "" : getenv("PATH") ?: "/bin:/usr/bin";

    for (;; folders++) {
        int length = (int)strcspn(folders, ":");

        snprintf(ret, PATH_MAX, "%.*s%s%s", length, folders, length > 0 ? "/" : "", name);
        if (access(ret, X_OK) == 0 && stat(ret, ret_status) == 0 && S_ISREG(ret_status->st_mode))
            return true;
        if (!*(folders += length))
            return false;
    }
}

static bool is_static(const char *path)
{
    CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC);
    ElfW(Ehdr) header;
    ElfW(Phdr) part;

    if (file_read_exactly(fd, &header, sizeof header, 0) < 0 ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_phentsize != sizeof part)
        return false;
    for (size_t i = 0; i < header.e_phnum; i++)
        if (file_read_exactly(fd, &part, sizeof part, header.e_phoff + i * sizeof part) < 0 ||
            part.p_type == PT_INTERP)
            return false;
    return true;
}

const char *child_lacks_agent(const char *name)
{
    char path[PATH_MAX];
    struct stat status;

    if (!product_find("libmemmon.so", LIBDIR, path))
        return "libmemmon.so is not in " LIBDIR;
    if (find_program(name, path, &status)) {
        if (status.st_mode & (S_ISUID | S_ISGID))
            return "the program is setuid or setgid, so the loader preloads no agent";
        if (is_static(path))
            return "the program is statically linked, so no agent can be preloaded";
    }
    return "no agent connected; the program may have file capabilities, or be for another architecture";
}
