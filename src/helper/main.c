/* memmond-helper: does for the daemon the few things that take privilege. */
#include <fcntl.h>
#include <getopt.h>
#include <math.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <systemd/sd-daemon.h>

#include "base/log.h"
#include "base/own-memory.h"
#include "helper/privilege.h"
#include "helper/server.h"

#define IDLE_SECONDS 60

enum {
    EXIT_USAGE = 2
};

typedef struct Flags {
    const char *listen_path;
    const char *user;
    const char *procfs_path;
} Flags;

static const char help[] =
    "Usage: memmond-helper [FLAG...]\n\n"
    "Reads for memmond what takes privilege. systemd starts it, or a memmond that root has started.\n\n"
    "  --listen PATH       make this socket, helper.sock in the daemon's --runtime-dir, and stay\n"
    "  --user NAME|UID     the one user who is answered (" DAEMON_USER ")\n"
    "  --path.procfs DIR   where proc is mounted (/proc)\n"
    "  --version           print the version and exit\n"
    "  --help              print this and exit\n\n"
    "See PRIVILEGES in memmond(8).";

static Flags parse_flags(int argc, char **argv)
{
    static const struct option options[] = {
        { "listen", required_argument, NULL, 'l' },
        { "user", required_argument, NULL, 'u' },
        { "path.procfs", required_argument, NULL, 'p' },
        { "version", no_argument, NULL, 'v' },
        { "help", no_argument, NULL, 'h' },
        { 0 },
    };
    Flags flags = { NULL, DAEMON_USER, "/proc" };

    for (int flag; (flag = getopt_long(argc, argv, "h", options, NULL)) >= 0;) {
        if (flag == 'l')
            flags.listen_path = optarg;
        else if (flag == 'u')
            flags.user = optarg;
        else if (flag == 'p')
            flags.procfs_path = optarg;
        else if (flag == '?')
            exit(EXIT_USAGE);
        else
            exit(puts(flag == 'h' ? help : PACKAGE_STRING) < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
    }
    if (optind < argc) {
        log_error("unexpected argument %s; see memmond-helper --help", argv[optind]);
        exit(EXIT_USAGE);
    }
    return flags;
}

static int listen_on(const char *path, uid_t uid, Error *error)
{
    CLEANUP(closep) int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    struct stat status;

    if (snprintf(address.sun_path, sizeof address.sun_path, "%s", path) >= (int)sizeof address.sun_path)
        return error_set(error, -ENAMETOOLONG, "%.200s is too long for a socket", path);
    if (lstat(path, &status) == 0 && S_ISSOCK(status.st_mode)) {
        /* Only its owner may find out whether it was left by a crash. */
        bool is_ours = lchown(path, geteuid(), (gid_t)-1) == 0;

        if (connect(fd, (struct sockaddr *)&address, sizeof address) < 0 && errno == ECONNREFUSED)
            (void)unlink(path); /* a failure shows at bind() */
        else if (is_ours && lchown(path, status.st_uid, (gid_t)-1) < 0)
            return error_set(error, -errno, "cannot give %s back to its user: %m", path);
    }
    umask(0177);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) < 0)
        return error_set(error, -errno, "cannot listen on %s: %m", path);
    if (lchown(path, uid, (gid_t)-1) < 0)
        return error_set(error, -errno, "cannot give %s to user %u, which takes CAP_CHOWN: %m", path, uid);
    return TAKE_FD(fd);
}

static int take_passed_socket(Error *error)
{
    if (sd_listen_fds(true) == 1 && sd_is_socket(SD_LISTEN_FDS_START, AF_UNIX, SOCK_DGRAM, -1) > 0)
        return SD_LISTEN_FDS_START;
    return error_set(error, -ENOTSOCK,
                     "no socket was passed in: start memmond-helper.socket, or use --listen");
}

/* memmond-helper.service says what each is for. Where one is not held, a larger one stands in for it. */
static uint64_t needed_capabilities(uint64_t held)
{
    /* Without this one, the kernel shows a process only to a reader that has all of its capabilities. */
    if (!(held & CAPABILITY(CAP_SYS_PTRACE)))
        return held;
    return CAPABILITY(CAP_SYS_PTRACE) | CAPABILITY(CAP_SYSLOG) |
           CAPABILITY(held & CAPABILITY(CAP_DAC_READ_SEARCH) ? CAP_DAC_READ_SEARCH : CAP_DAC_OVERRIDE) |
           CAPABILITY(held & CAPABILITY(CAP_CHECKPOINT_RESTORE) ? CAP_CHECKPOINT_RESTORE : CAP_SYS_ADMIN);
}

static int run(const Flags *flags, Error *error)
{
    static const int on = 1;
    uint64_t needed = needed_capabilities(capabilities_held());
    Login user;
    int r = user_parse(flags->user, &user, error);

    if (r < 0)
        return r;
    HelperServer server = { .procfs_fd = open(flags->procfs_path, O_PATH | O_DIRECTORY | O_CLOEXEC),
                            .client_uid = user.uid,
                            .idle_seconds = flags->listen_path ? INFINITY : IDLE_SECONDS };
    if (server.procfs_fd < 0)
        return error_set(error, -errno, "cannot open %s: %m", flags->procfs_path);
    server.socket_fd =
        flags->listen_path ? listen_on(flags->listen_path, user.uid, error) : take_passed_socket(error);
    if (server.socket_fd < 0)
        return server.socket_fd;
    if (setsockopt(server.socket_fd, SOL_SOCKET, SO_PASSCRED, &on, sizeof on) < 0)
        return error_set(error, -errno, "cannot learn who sends requests: %m");
    if ((r = capabilities_bound(needed)) < 0 || (r = capabilities_keep(needed)) < 0)
        return error_set(error, r, "cannot give up capabilities: %s", strerror(-r));
    if (flags->listen_path)
        log_info("listening on %s, for user %u", flags->listen_path, user.uid);
    r = helper_server_run(&server);
    return r < 0 ? error_set(error, r, "cannot take requests: %s", strerror(-r)) : 0;
}

int main(int argc, char **argv)
{
    Error error;

    own_memory_tune();
    log_open("memmond-helper");
    Flags flags = parse_flags(argc, argv);
    if (run(&flags, &error) == 0)
        return EXIT_SUCCESS;
    log_error("%s", error.message);
    return EXIT_FAILURE;
}
