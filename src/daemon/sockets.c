#include "daemon/sockets.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#include "base/file.h"
#include "base/log.h"
#include "base/paths.h"

typedef union AnyAddress {
    Address inet;
    struct sockaddr_un local;
} AnyAddress;

static AnyAddress address_of(int fd)
{
    AnyAddress address = { .local = { 0 } };
    socklen_t length = sizeof address;

    (void)getsockname(fd, &address.inet.any, &length); /* leaves the family unspecified */
    return address;
}

void socket_announce(int fd)
{
    AnyAddress address = address_of(fd);

    if (address.inet.any.sa_family == AF_UNIX)
        log_info("listening on %.*s", (int)sizeof address.local.sun_path, address.local.sun_path);
    else
        log_info("listening on http://%s", address_format(&address.inet).text);
}

static int adopt_passed(Sockets *sockets, Error *error)
{
    int count = sd_listen_fds(true);

    if (count < 0)
        return error_set(error, count, "cannot take over the sockets passed in: %s", strerror(-count));
    if (count > SERVER_MAX_LISTENERS - MAX_LISTEN_ADDRESSES - 1)
        return error_set(error, -E2BIG, "more than %d sockets were passed in",
                         SERVER_MAX_LISTENERS - MAX_LISTEN_ADDRESSES - 1);
    for (int fd = SD_LISTEN_FDS_START; fd < SD_LISTEN_FDS_START + count; fd++) {
        if (sd_is_socket(fd, AF_UNSPEC, SOCK_STREAM, true) <= 0)
            return error_set(
                error, -ENOTSOCK,
                "descriptor %d is not a listening stream socket; use ListenStream= and Accept=no", fd);
        sockets->fds[sockets->count++] = fd;
    }
    return 0;
}

static size_t count_local(const Sockets *sockets)
{
    size_t count = 0;

    for (size_t i = 0; i < sockets->count; i++)
        count += address_of(sockets->fds[i]).inet.any.sa_family == AF_UNIX;
    return count;
}

static bool is_open(const Sockets *sockets, const Address *wanted)
{
    for (size_t i = 0; i < sockets->count; i++) {
        AnyAddress address = address_of(sockets->fds[i]);
        if (address.inet.any.sa_family != AF_UNIX && address_equal(&address.inet, wanted))
            return true;
    }
    return false;
}

static int listen_on_tcp(const Address *address, int v6_only)
{
    static const int on = 1;
    int family = address->any.sa_family;
    CLEANUP(closep) int fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    /* ":PORT" means every address, also on a kernel without IPv6. */
    if (fd < 0 && errno == EAFNOSUPPORT && family == AF_INET6 &&
        IN6_IS_ADDR_UNSPECIFIED(&address->v6.sin6_addr))
        return listen_on_tcp(&(Address){ .v4 = { .sin_family = AF_INET, .sin_port = address->v6.sin6_port } },
                             false);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) < 0 ||
        (family == AF_INET6 && setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &v6_only, sizeof v6_only) < 0) ||
        bind(fd, &address->any, address_length(address)) < 0 || listen(fd, SOMAXCONN) < 0)
        return -errno;
    return TAKE_FD(fd);
}

/* "[::]" takes IPv4 as well, unless that would clash with an IPv4 address on the same port. */
static bool shares_port_with_v4(const AddressList *addresses, const Address *address)
{
    for (size_t i = 0; i < addresses->count; i++)
        if (addresses->items[i].any.sa_family == AF_INET &&
            addresses->items[i].v4.sin_port == address->v6.sin6_port)
            return true;
    return false;
}

static int open_tcp(Sockets *sockets, const AddressList *addresses, const Address *address, Error *error)
{
    if (is_open(sockets, address))
        return 0;

    int fd = listen_on_tcp(address, shares_port_with_v4(addresses, address));
    if (fd < 0)
        return error_set(
            error, fd, "cannot listen on %s: %s%s", address_format(address).text, strerror(-fd),
            fd == -EADDRINUSE ? " (is memmond running already? --web.listen-address picks another)" : "");
    sockets->fds[sockets->count++] = fd;
    return 0;
}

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

static int open_local(Sockets *sockets, const char *directory, Error *error)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    char default_directory[PATH_MAX];

    if (!directory) {
        runtime_directory_default(default_directory);
        directory = default_directory;
    }
    if ((size_t)snprintf(address.sun_path, sizeof address.sun_path, "%s/" API_SOCKET_NAME, directory) >=
        sizeof address.sun_path)
        return error_set(error, -ENAMETOOLONG, "%.200s is too long: a socket's path has at most %zu bytes",
                         directory, sizeof address.sun_path - 1);

    int r = directory_create(directory, 0755);
    if (r < 0)
        return error_set(error, r, "cannot create %s: %s (--runtime-dir picks another)", directory,
                         strerror(-r));
    if (directory == default_directory && (r = runtime_directory_check_owner(directory, error)) < 0)
        return r;
    if ((r = remove_stale_socket(&address, error)) < 0)
        return r;

    /* Anyone may connect: it serves what /proc and the TCP port show to anyone. */
    CLEANUP(closep) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    mode_t mask = umask(0111);
    r = fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) < 0 || listen(fd, SOMAXCONN) < 0
            ? -errno
            : 0;
    umask(mask);
    if (r < 0)
        return error_set(error, r, "cannot listen on %s: %s", address.sun_path, strerror(-r));
    memcpy(sockets->own_path, address.sun_path, sizeof sockets->own_path);
    sockets->fds[sockets->count++] = TAKE_FD(fd);
    return 0;
}

int sockets_open(Sockets *sockets, const AddressList *addresses, const char *runtime_directory, Error *error)
{
    int r = adopt_passed(sockets, error);
    size_t passed_local = count_local(sockets);
    Address fallback;

    if (r >= 0 && !addresses->given && sockets->count == passed_local &&
        (r = address_parse(DEFAULT_LISTEN_ADDRESS, &fallback, error)) >= 0)
        r = open_tcp(sockets, addresses, &fallback, error);
    for (size_t i = 0; r >= 0 && i < addresses->count; i++)
        r = open_tcp(sockets, addresses, &addresses->items[i], error);
    if (r >= 0 && passed_local == 0)
        r = open_local(sockets, runtime_directory, error);
    return r;
}

void sockets_done(Sockets *sockets)
{
    if (sockets->own_path[0])
        (void)unlink(sockets->own_path);
    for (size_t i = 0; i < sockets->count; i++)
        closep(&sockets->fds[i]);
}
