#include "daemon/socket-file.h"

#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/paths.h"
#include "base/text.h"
#include "daemon/keeper-client.h"

/* A socket that nobody answers on was left by a crash. */
static int remove_stale_socket(const struct sockaddr_un *address, Error *error)
{
    CLEANUP(closep) int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct stat status;

    if (lstat(address->sun_path, &status) < 0)
        return 0;
    if (!S_ISSOCK(status.st_mode))
        return error_set(error, -EEXIST, "%s exists and is not a socket", address->sun_path);
    if (connect(probe, (const struct sockaddr *)address, sizeof *address) == 0 || errno == EAGAIN)
        return error_set(error, -EADDRINUSE,
                         "%s is in use (is memmond running already? --runtime-dir picks another)",
                         address->sun_path);
    if (errno == ECONNREFUSED)
        (void)unlink(address->sun_path); /* a failure shows at bind() */
    return 0;
}

/* Whatever the umask, since every user's programs must reach the sockets. */
static int make_folder(const char *path, Error *error)
{
    mode_t mask = umask(0022);
    int r = directory_create(path, 0755);

    umask(mask);
    return r < 0
               ? error_set(error, r, "cannot create %s: %s (--runtime-dir picks another)", path, strerror(-r))
               : 0;
}

static int look_up(const SocketFile *file, struct stat *ret)
{
    if (lstat(file->address.sun_path, ret) == 0)
        return 0;
    if (errno != EACCES || file->passed)
        return -errno;

    CLEANUP(closep) int fd = keeper_ask(KEEPER_FIND_SOCKET, file->name);
    return fd < 0 ? fd : fstat(fd, ret) < 0 ? -errno : 0;
}

static bool identify(SocketFile *file)
{
    struct stat status;

    if (look_up(file, &status) < 0)
        return false;
    file->device = status.st_dev;
    file->inode = status.st_ino;
    return true;
}

/* Anyone may connect: what a peer may do depends on its credentials. */
int socket_file_listen(const char *given_directory, const char *name, SocketFile *ret, Error *error)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    char directory[PATH_MAX];

    if (given_directory)
        snprintf(directory, sizeof directory, "%s", given_directory);
    else
        runtime_directory_default(directory);
    if (strlen(directory) + sizeof "/" AGENT_SOCKET_NAME > sizeof address.sun_path)
        return error_set(error, -ENAMETOOLONG, "%.200s is too long: a socket's path has at most %zu bytes",
                         directory, sizeof address.sun_path - 1);
    stpcpy(stpcpy(stpcpy(address.sun_path, directory), "/"), name);

    int r = make_folder(directory, error);
    if (r >= 0 && !given_directory)
        r = runtime_directory_check_owner(directory, error);
    snprintf(directory, sizeof directory, "%.*s", (int)(strrchr(address.sun_path, '/') - address.sun_path),
             address.sun_path);
    if (r < 0 || (r = make_folder(directory, error)) < 0 || (r = remove_stale_socket(&address, error)) < 0)
        return r;

    CLEANUP(closep) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    mode_t mask = umask(0111);
    r = fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) < 0 || listen(fd, SOMAXCONN) < 0
            ? -errno
            : 0;
    umask(mask);
    if (r < 0)
        return error_set(error, r, "cannot listen on %s: %s", address.sun_path, strerror(-r));
    *ret = (SocketFile){ address, fd, .directory = given_directory, .name = name };
    identify(ret);
    return TAKE_FD(fd);
}

int socket_file_listen_again(const SocketFile *old, SocketFile *ret, Error *error)
{
    int fd = keeper_ask(KEEPER_MAKE_SOCKET, old->name);

    if (fd == -ENOTCONN)
        return socket_file_listen(old->directory, old->name, ret, error);
    if (fd < 0)
        return error_set(error, fd, "cannot listen on %s: %s", old->address.sun_path,
                         fd == -EEXIST       ? "it exists and is not a socket"
                         : fd == -EADDRINUSE ? "it is in use (is another memmond running?)"
                                             : strerror(-fd));
    *ret = (SocketFile){ old->address, fd, .directory = old->directory, .name = old->name };
    identify(ret);
    return fd;
}

bool socket_file_adopt(int fd, SocketFile *ret)
{
    SocketFile file = { .fd = fd, .passed = true };
    const char *path = file.address.sun_path;

    if (getsockname(fd, (struct sockaddr *)&file.address, &(socklen_t){ sizeof file.address }) < 0 ||
        file.address.sun_family != AF_UNIX || path[0] != '/' || path[sizeof file.address.sun_path - 1])
        return false;
    /* Elsewhere, one that is not there may be outside a container. */
    if (!identify(&file) && !path_below(path, SYSTEM_RUNTIME_DIRECTORY))
        return false;
    *ret = file;
    return true;
}

bool socket_file_is_missing(const SocketFile *file)
{
    struct stat status;
    int r = look_up(file, &status);

    if (r < 0)
        return r == -ENOENT || r == -ENOTDIR;
    return status.st_dev != file->device || status.st_ino != file->inode;
}

void socket_file_remove(const SocketFile *file)
{
    if (file->passed || socket_file_is_missing(file) || unlink(file->address.sun_path) == 0)
        return;

    int fd = keeper_ask(KEEPER_REMOVE_SOCKET, file->name);
    closep(&fd);
}
