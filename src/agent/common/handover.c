#include "agent/common/handover.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/common/footprint.h"
#include "agent/common/kernel.h"

/* The daemon has the same in base/paths.h. */
#define SYSTEM_RUNTIME_DIRECTORY "/run/memmond"
#define AGENT_SOCKET_SUFFIX "/agent/agent.sock"

/* A path too long for a socket is left out. */
static bool add_address(DaemonAddresses *addresses, const char *start, const char *rest)
{
    struct sockaddr_un *address = &addresses->sockets[addresses->count];

    if (strlen(start) + strlen(rest) + sizeof(AGENT_SOCKET_SUFFIX) > sizeof(address->sun_path))
        return false;
    address->sun_family = AF_UNIX;
    stpcpy(stpcpy(stpcpy(address->sun_path, start), rest), AGENT_SOCKET_SUFFIX);
    addresses->count++;
    return true;
}

static void add_users_address(DaemonAddresses *addresses, uid_t uid)
{
    const char *start = secure_getenv("XDG_RUNTIME_DIR"), *rest = "/memmond";
    char digits[16] = "";

    if (!start || start[0] != '/') {
        char *first = digits + sizeof(digits) - 1;

        for (; uid != 0; uid /= 10)
            *--first = '0' + uid % 10;
        start = "/tmp/memmond-";
        rest = first;
    }
    if (add_address(addresses, start, rest))
        stpcpy(stpcpy(addresses->own_directory, start), rest);
}

bool handover_choose_daemon(const char *folder, const char *chosen, DaemonAddresses *ret)
{
    *ret = (DaemonAddresses){ 0 };
    return (chosen[0] != '/' && add_address(ret, folder, chosen)) || add_address(ret, "", chosen);
}

void handover_find_daemon(const char *folder, DaemonAddresses *ret)
{
    const char *chosen = secure_getenv("MEMMON_RUNTIME_DIR");

    if (chosen && chosen[0] != '\0') {
        handover_choose_daemon(folder, chosen, ret);
        return;
    }

    *ret = (DaemonAddresses){ 0 };
    uid_t uid = geteuid();
    if (uid != 0)
        add_users_address(ret, uid);
    add_address(ret, SYSTEM_RUNTIME_DIRECTORY, "");
}

uint64_t handover_identify_daemon(const DaemonAddresses *addresses)
{
    uint64_t identity = 0;
    struct stat status;

    /* An inode number alone is often given to the next file. */
    for (size_t i = 0; i < addresses->count; i++)
        if (kernel_fstatat(AT_FDCWD, addresses->sockets[i].sun_path, &status, 0) == 0)
            identity += status.st_ino + (uint64_t)status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec;
    return identity;
}

/* The C library's close(), connect() and sendmsg() are cancellation points, which malloc must not be. */
void handover_close(int fd)
{
    syscall(SYS_close, fd);
}

static int map_table(int fd, size_t size, const TableCapacity *capacity, Table **ret_table)
{
    TableCapacity mapped = footprint_capacity(0);
    size_t bytes = size;

    if (ftruncate(fd, size) < 0 || fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) < 0)
        return -errno;

    /* Nodes that end the file need no room even for a moment. */
    if (size == sizeof(Table)) {
        mapped.nodes = capacity->nodes;
        bytes = footprint_extent(capacity);
    }
    Table *table = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (table == MAP_FAILED)
        return -errno;
    if (madvise(table, bytes, MADV_DONTFORK) < 0) {
        munmap(table, bytes);
        return -ENOSYS;
    }

    /* Either would fill the holes. */
    madvise(table, bytes, MADV_NOHUGEPAGE);
    madvise(table, bytes, MADV_DONTDUMP);
    footprint_trim_table(table, size, &mapped, capacity);
    *ret_table = table;
    return 0;
}

bool handover_must_reserve(void)
{
    int fd = syscall(SYS_openat, AT_FDCWD, "/proc/sys/vm/overcommit_memory", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;

    char mode;
    bool strict = syscall(SYS_read, fd, &mode, 1) == 1 && mode == '2';
    handover_close(fd);
    return strict;
}

/* fallocate() is a cancellation point too, but the bare call's arguments differ between processors. */
static int reserve_table(int fd, size_t size)
{
    int state;

    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    int result = fallocate(fd, 0, 0, size) < 0 ? -errno : 0;
    pthread_setcancelstate(state, NULL);
    return result;
}

int handover_create_table(size_t size, const TableCapacity *capacity, bool reserve, Table **ret_table)
{
    struct rlimit limit;

    /* Going beyond the limit would raise SIGXFSZ. */
    if (getrlimit(RLIMIT_FSIZE, &limit) < 0 || limit.rlim_cur < size)
        return -EFBIG;

    int fd = kernel_memfd_create(TABLE_MEMFD_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0)
        return -errno;

    int result = reserve ? reserve_table(fd, size) : 0;
    if (result == 0)
        result = map_table(fd, size, capacity, ret_table);
    if (result < 0) {
        handover_close(fd);
        return result;
    }
    return fd;
}

static int send_to(const struct sockaddr_un *address, int table_fd, const char *greeting)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(int))];
    } control = { .bytes = { 0 } };
    struct iovec line = { .iov_base = (void *)greeting, .iov_len = strlen(greeting) };
    struct msghdr message = {
        .msg_iov = &line, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof(control)
    };

    control.header.cmsg_len = CMSG_LEN(sizeof(int));
    control.header.cmsg_level = SOL_SOCKET;
    control.header.cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(&control.header), &table_fd, sizeof(int));

    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), result = 0;
    if (fd < 0)
        return -errno;
    if (syscall(SYS_connect, fd, address, sizeof(*address)) < 0 ||
        syscall(SYS_sendmsg, fd, &message, MSG_NOSIGNAL) < 0)
        result = -errno;
    handover_close(fd);
    return result;
}

/* Anyone can make a folder in /tmp first. */
static bool is_trusted(const char *directory)
{
    struct stat status;

    return kernel_fstatat(AT_FDCWD, directory, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           (status.st_uid == 0 || status.st_uid == geteuid());
}

void handover_note_sockets(const DaemonAddresses *addresses, Table *table)
{
    TableSockets sockets = { .mark = TABLE_SOCKETS_MARK };

    static_assert(sizeof(sockets.paths[0]) == sizeof(addresses->sockets[0].sun_path), "a path fits");
    for (size_t i = 0; i < addresses->count; i++)
        memcpy(sockets.paths[i], addresses->sockets[i].sun_path, sizeof(sockets.paths[i]));
    memcpy(table->paths, &sockets, sizeof(sockets));
}

int handover_send(const DaemonAddresses *addresses, int table_fd, const char *greeting)
{
    size_t first = addresses->own_directory[0] != '\0' && !is_trusted(addresses->own_directory) ? 1 : 0;
    int result = -ENOENT;

    for (size_t i = first; i < addresses->count && result < 0; i++)
        result = send_to(&addresses->sockets[i], table_fd, greeting);
    return result;
}
