/* HotSpot loads an agent by itself, when asked on a socket in its /tmp. It opens that socket on SIGQUIT, if a
 * certain file exists. Whoever runs the JVM can change anything there, so we act as that user and follow no
 * link. */
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/un.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/attach/method.h"
#include "procfs/authority.h"
#include "procfs/slow.h"
#include "wire/jvm.h"

enum {
    PATIENCE_SECONDS = 10,
    RETRY_MICROSECONDS = 5000,
    MAX_REPLY_BYTES = 4096,
    MAX_ENVIRONMENT_BYTES = 2 << 20,
};

typedef struct Visit {
    const Target *target;
    int tmp_fd;
    uid_t own_uid;
    gid_t own_gid;
    char trigger[32]; /* these two are files that we have made, or empty */
    char copy[48];
} Visit;

typedef struct TableSearch {
    int folder_fd;
    int table_fd;
} TableSearch;

static void visit_done(Visit *visit)
{
    if (visit->trigger[0])
        unlinkat(visit->tmp_fd, visit->trigger, 0);
    if (visit->copy[0])
        unlinkat(visit->tmp_fd, visit->copy, 0);
    if (seteuid(visit->own_uid) < 0 || setegid(visit->own_gid) < 0)
        _exit(EXIT_FAILURE);
    closep(&visit->tmp_fd);
}

static int is_dispatcher(pid_t thread, void *target)
{
    char name[COMM_SIZE];

    target_read_thread_file(target, thread, "comm", name, sizeof name);
    return skip_prefix(name, "Signal Dispatch") != NULL;
}

static bool mentions(const Target *target, const char *file, const char *word)
{
    CLEANUP(buffer_done) Buffer text = { 0 };

    file_read_all_at(target->fd, file, MAX_ENVIRONMENT_BYTES, &text);
    return memmem(buffer_text(&text), text.length, word, strlen(word));
}

/* Anything but a HotSpot that is ready would take SIGQUIT for an order to end, or to write a dump. */
static int check_jvm(const Target *target, Error *error)
{
    if (!target_find_library(target, "libjvm.so") || target_find_library(target, "libj9vm"))
        return error_set(error, -ENOEXEC, "it is not a HotSpot JVM");
    if (mentions(target, "cmdline", "-XX:+DisableAttachMechanism") ||
        mentions(target, "environ", "-XX:+DisableAttachMechanism"))
        return error_set(error, -EPERM, "it was started with -XX:+DisableAttachMechanism");
    return 0;
}

static int enter(Visit *visit, Error *error)
{
    const Target *target = visit->target;
    struct statvfs mount;

    visit->tmp_fd = proc_open_path(target->fd, "/tmp");
    if (visit->tmp_fd < 0 || fstatvfs(visit->tmp_fd, &mount) < 0 || mount.f_flag & ST_RDONLY)
        return error_set(error, -EROFS, "it has no /tmp to write to, where a JVM takes such requests");
    if (setegid(target->gid) < 0 || seteuid(target->uid) < 0)
        return error_set(error, -EACCES, "a JVM listens only to its own user and group; try again as root");
    return 0;
}

/* Returns the socket, or a negative errno. */
static int connect_to_jvm(const Visit *visit)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    struct timeval patience = { .tv_sec = PATIENCE_SECONDS };
    struct ucred peer;
    socklen_t length = sizeof peer;
    char name[32];

    snprintf(name, sizeof name, ".java_pid%d", visit->target->own_pid);
    CLEANUP(closep) int path_fd = openat(visit->tmp_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    CLEANUP(closep) int fd = path_fd < 0 ? -1 : socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d", path_fd);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) < 0 ||
        connect(fd, (struct sockaddr *)&address, sizeof address) < 0 ||
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &length) < 0)
        return -errno;
    return peer.pid == visit->target->pid ? TAKE_FD(fd) : -EPERM;
}

static int make_file(const Visit *visit, const char *name, const Buffer *contents)
{
    unlinkat(visit->tmp_fd, name, 0);

    CLEANUP(closep) int fd = openat(visit->tmp_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0500);
    if (fd < 0)
        return -errno;
    return write(fd, buffer_text(contents), contents->length) == (ssize_t)contents->length ? 0 : -ENOSPC;
}

static int open_listener(Visit *visit, Error *error)
{
    const Target *target = visit->target;
    int fd = connect_to_jvm(visit), r;

    if (fd >= 0)
        return fd;
    if (!(target->caught_signals & 1U << (SIGQUIT - 1)) ||
        target_visit_threads(target, is_dispatcher, (void *)target) <= 0)
        return error_set(error, -EBUSY, "its JVM is still starting, or does not take signals");

    snprintf(visit->trigger, sizeof visit->trigger, ".attach_pid%d", target->own_pid);
    if ((r = make_file(visit, visit->trigger, &(Buffer){ 0 })) < 0)
        return error_set(error, -EIO, "a file cannot be made in its /tmp: %s", strerror(-r));
    kill(target->pid, SIGQUIT);
    for (double end = clock_seconds(CLOCK_MONOTONIC) + PATIENCE_SECONDS;
         (fd = connect_to_jvm(visit)) < 0 && clock_seconds(CLOCK_MONOTONIC) < end;)
        usleep(RETRY_MICROSECONDS);
    return fd >= 0 ? fd
                   : error_set(error, -ETIMEDOUT, "its JVM did not start to listen in %d seconds",
                               PATIENCE_SECONDS);
}

/* The JVM's user may not reach our own file, and a container has none. */
static int copy_library(Visit *visit, const Buffer *library, char path[static PATH_MAX], Error *error)
{
    struct statvfs mount;

    if (fstatvfs(visit->tmp_fd, &mount) == 0 && mount.f_flag & ST_NOEXEC)
        return error_set(error, -EPERM, "it cannot read %.200s, and its /tmp is mounted noexec", path);
    snprintf(visit->copy, sizeof visit->copy, JVM_AGENT_COPY_PREFIX "%d.so", visit->target->own_pid);
    snprintf(path, PATH_MAX, "/tmp/%s", visit->copy);

    int r = make_file(visit, visit->copy, library);
    return r < 0 ? error_set(error, -EIO, "the agent cannot be copied to its /tmp: %s", strerror(-r)) : 0;
}

/* The reply is "0\nreturn code: N\n" if the agent was called. Returns that N. */
static int request_load(int fd, const char *path, const char *options, Error *error)
{
    CLEANUP(buffer_done) Buffer request = { 0 }, reply = { 0 };
    char text[256];

    buffer_printf(&request, "1%cload%c%s%ctrue%c%s%c", 0, 0, path, 0, 0, options, 0);
    if (send(fd, request.data, request.length, MSG_NOSIGNAL) < 0 ||
        file_read_all(fd, MAX_REPLY_BYTES, &reply) < 0)
        return error_set(error, -ETIMEDOUT, "its JVM did not answer in %d seconds", PATIENCE_SECONDS);

    const char *code = skip_prefix(buffer_text(&reply), "0\nreturn code: ");
    if (code)
        return (int)MIN(labs(strtol(code, NULL, 10)), INT_MAX);
    text_make_printable(text, sizeof text, strchrnul(buffer_text(&reply), '\n') + (reply.length > 2));
    return error_set(error, -EIO, "its JVM did not load the agent: %s", text);
}

static bool is_same_file(const Target *target, const char *path)
{
    struct stat own, its;

    return stat(path, &own) == 0 && proc_stat_path(target->fd, path, &its) == 0 && own.st_dev == its.st_dev &&
           own.st_ino == its.st_ino;
}

/* The loader knows an agent that is there already by its plain name, whatever file it came from. */
static int load(Target *target, const char *options, Error *error)
{
    CLEANUP(visit_done) Visit visit = { target, -1, geteuid(), .own_gid = getegid() };
    CLEANUP(buffer_done) Buffer library = { 0 };
    const char *name = path_last_component(jvm_info.library);
    bool is_loaded = target_find_agent(target, AGENT_JVM);
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s", name);

    int r = check_jvm(target, error);
    if (r < 0 || (!is_loaded && (r = agent_library_read(name, path, &library, error)
                                         ?: target_check_filters(target, error)) < 0))
        return r;

    bool is_shared = is_loaded || is_same_file(target, path);
    if ((r = enter(&visit, error)) < 0)
        return r;
    if (!is_loaded && !(is_shared && faccessat(AT_FDCWD, path, R_OK, AT_EACCESS) == 0) &&
        (r = copy_library(&visit, &library, path, error)) < 0)
        return r;

    CLEANUP(closep) int fd = open_listener(&visit, error);
    return fd < 0 ? fd : request_load(fd, path, options, error);
}

static int try_descriptor(const struct dirent64 *entry, void *context)
{
    TableSearch *search = context;
    char link[64] = "";
    TableHeader header;

    if (readlinkat(search->folder_fd, entry->d_name, link, sizeof link - 1) < 0 ||
        !streq(link, "/memfd:" TABLE_MEMFD_NAME " (deleted)"))
        return 0;

    CLEANUP(closep)
    int fd = openat(search->folder_fd, entry->d_name, O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0 || fcntl(fd, F_GET_SEALS) < 0 || file_read_exactly(fd, &header, sizeof header, 0) < 0 ||
        header.agent != AGENT_JVM)
        return 0;
    search->table_fd = TAKE_FD(fd);
    return 1;
}

static int attach(Target *target, const Attachment *attachment, Error *error)
{
    char options[256];

    /* The agent finds such a folder in no option, but the daemon gets the table from us. */
    snprintf(options, sizeof options, "sample_bytes=%" PRIu64 "%s%s", attachment->sample_bytes,
             strchr(attachment->folder, ',') ? "" : ",runtime_dir=",
             strchr(attachment->folder, ',') ? "" : attachment->folder);

    int r = load(target, options, error);
    if (r != 0)
        return r < 0
                   ? r
                   : error_set(
                         error, -EIO,
                         "the agent did not start, and says why on the JVM's standard error. It needs JDK 11 "
                         "or later");

    CLEANUP(closep) int folder_fd = openat(target->fd, "fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    TableSearch search = { folder_fd, -1 };
    return directory_list(folder_fd, try_descriptor, &search) > 0
               ? search.table_fd
               : error_set(error, -EIO, "the agent's table cannot be opened");
}

static int detach(Target *target, Error *error)
{
    int r = target_find_agent(target, AGENT_JVM) ? load(target, JVM_DETACH_OPTION, error) : -ENOTCONN;

    return r <= 0 ? r : r == JVM_WAS_DETACHED ? -ENOTCONN : -ENOTSUP;
}

const AttachMethod jvm_attach_method = { attach, .detach = detach };
