#include "ingest/addressee.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/error.h"
#include "base/paths.h"
#include "runtime/table.h"

/* FNV-1a, since it must be the same in every run and version. The inode changes with each start, and the path
 * alone is the same for a daemon in a container. */
static uint64_t make_stamp(dev_t device, const char *path)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325) ^ (uint64_t)device << 8;

    for (; *path; path++)
        hash = (hash ^ (uint8_t)*path) * UINT64_C(0x100000001b3);
    return hash | 1;
}

/* Without links, if it can be resolved. Empty if there is none. */
static void find_path(int socket_fd, char ret[static PATH_MAX])
{
    struct sockaddr_un address = { 0 };
    socklen_t length = sizeof address;
    char name[sizeof address.sun_path + 1] = "";

    if (socket_fd >= 0 && getsockname(socket_fd, (struct sockaddr *)&address, &length) == 0)
        memcpy(name, address.sun_path, sizeof address.sun_path);
    if (!realpath(name, ret))
        stpcpy(ret, name);
}

Addressee addressee_from_socket(int socket_fd, bool takes_unnamed)
{
    char path[PATH_MAX];
    struct stat status;

    find_path(socket_fd, path);
    if (stat(path, &status) < 0)
        return (Addressee){ 0 };
    return (Addressee){ status.st_dev, status.st_ino, make_stamp(status.st_dev, path), takes_unnamed };
}

void addressee_find_folder(int socket_fd, char ret[static PATH_MAX])
{
    static const char suffix[] = "/" AGENT_SOCKET_NAME;

    find_path(socket_fd, ret);
    char *end = ret + strlen(ret) - MIN(strlen(ret), strlen(suffix));
    *(streq(end, suffix) ? end : ret) = '\0';
}

void addressee_stamp_table(const Addressee *addressee, int table_fd)
{
    Error error;

    if (table_check(table_fd, &(TableFile){ 0 }, &error) < 0)
        return;
    /* A table that cannot be written to is still found by its sockets. */
    UNUSED ssize_t written = pwrite(table_fd, &addressee->stamp, sizeof addressee->stamp, STAMP_OFFSET);
}
