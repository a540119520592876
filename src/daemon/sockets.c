#include "daemon/sockets.h"

#include <errno.h>
#include <stdio.h>
#include <systemd/sd-daemon.h>

#include "base/log.h"
#include "base/paths.h"

enum {
    MAX_PASSED = SERVER_MAX_LISTENERS - MAX_LISTEN_ADDRESSES - 1
};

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

void socket_announce(int fd, bool tls)
{
    AnyAddress address = address_of(fd);

    if (address.inet.any.sa_family == AF_UNIX)
        log_info("listening on %.*s", (int)sizeof address.local.sun_path, address.local.sun_path);
    else
        log_info("listening on %s://%s", tls ? "https" : "http", address_format(&address.inet).text);
}

static int adopt_passed(Sockets *sockets, Error *error)
{
    int count = sd_listen_fds_with_names(true, &sockets->passed_names);

    if (count < 0)
        return error_set(error, count, "cannot take over the sockets passed in: %s", strerror(-count));
    for (int i = 0; i < count; i++) {
        int fd = SD_LISTEN_FDS_START + i;

        if (skip_prefix(sockets->passed_names[i], STORED_TABLE_PREFIX))
            continue;
        if (sd_is_socket(fd, AF_UNSPEC, SOCK_STREAM, true) <= 0)
            return error_set(
                error, -ENOTSOCK,
                "descriptor %d is not a listening stream socket; use ListenStream= and Accept=no", fd);
        if (sockets->count == MAX_PASSED)
            return error_set(error, -E2BIG, "more than %d sockets were passed in", MAX_PASSED);
        if (!streq(sockets->passed_names[i], "agent"))
            sockets->fds[sockets->count++] = fd;
        else if (sockets->agent_fd < 0 && address_of(fd).local.sun_family == AF_UNIX)
            sockets->agent_fd = fd;
        else
            return error_set(error, -EINVAL, "only one Unix socket may be named \"agent\"");
        sockets->file_count += socket_file_adopt(fd, &sockets->files[sockets->file_count]);
    }
    return 0;
}

void sockets_restore_tables(const Sockets *sockets, Agents *agents)
{
    for (int i = 0; sockets->passed_names && sockets->passed_names[i]; i++)
        if (skip_prefix(sockets->passed_names[i], STORED_TABLE_PREFIX))
            agents_restore(agents, sockets->passed_names[i], SD_LISTEN_FDS_START + i);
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

/* Returns the descriptor. */
static int open_local(Sockets *sockets, const char *directory, const char *name, Error *error)
{
    int fd = socket_file_listen(directory, name, &sockets->files[sockets->file_count], error);

    sockets->file_count += fd >= 0;
    return fd;
}

/* For tables that do not say which daemon they are for: one in a new folder of its own is hardly meant. */
static bool is_known_to_agents(const char *given_directory)
{
    char path[PATH_MAX];

    if (!given_directory || streq(given_directory, SYSTEM_RUNTIME_DIRECTORY))
        return true;
    snprintf(path, sizeof path, "%s/" AGENT_SOCKET_FOLDER, given_directory);
    return access(path, F_OK) == 0;
}

int sockets_open(Sockets *sockets, const AddressList *addresses, const char *runtime_directory, Error *error)
{
    int r = adopt_passed(sockets, error);
    size_t passed_local = count_local(sockets);
    Address fallback;

    sockets->agents_expected = is_known_to_agents(runtime_directory);
    if (r >= 0 && !addresses->given && sockets->count == passed_local &&
        (r = address_parse(DEFAULT_LISTEN_ADDRESS, &fallback, error)) >= 0)
        r = open_tcp(sockets, addresses, &fallback, error);
    for (size_t i = 0; r >= 0 && i < addresses->count; i++)
        r = open_tcp(sockets, addresses, &addresses->items[i], error);
    if (r >= 0 && passed_local == 0 &&
        (r = open_local(sockets, runtime_directory, API_SOCKET_NAME, error)) >= 0)
        sockets->fds[sockets->count++] = r;
    if (r < 0 || sockets->agent_fd >= 0)
        return MIN(r, 0);

    /* Where systemd owns the folder but passed no such socket, the rest is still worth running. */
    sockets->agent_fd = r = open_local(sockets, runtime_directory, AGENT_SOCKET_NAME, error);
    if (r < 0 && passed_local > 0)
        log_warning("%s, so agents cannot connect", error->message);
    return passed_local > 0 ? 0 : MIN(r, 0);
}

static int make_again(SocketFile *file, SocketReplacer *replace, void *context, Error *error)
{
    SocketFile fresh;

    if (file->passed)
        return error_set(error, -EPERM,
                         "only the service manager can make it again: systemctl restart " SOCKET_UNITS);

    int fd = socket_file_listen_again(file, &fresh, error);
    if (fd < 0)
        return fd;
    int r = replace(file->fd, fd, context);
    if (r < 0) {
        socket_file_remove(&fresh);
        return error_set(error, r, "cannot listen there again: %s", strerror(-r));
    }
    *file = fresh;
    return 0;
}

unsigned sockets_repair(Sockets *sockets, SocketReplacer *replace, void *context)
{
    unsigned missing = 0;

    for (SocketFile *file = sockets->files; file < sockets->files + sockets->file_count; file++) {
        Error error;

        if (!socket_file_is_missing(file))
            continue;
        if (make_again(file, replace, context, &error) == 0) {
            log_warning("%s had been removed, and was made again", file->address.sun_path);
            continue;
        }
        if (!file->reported)
            log_warning("%s has been removed; %s", file->address.sun_path, error.message);
        file->reported = true;
        missing++;
    }
    return missing;
}

void sockets_done(Sockets *sockets)
{
    for (size_t i = 0; i < sockets->file_count; i++)
        socket_file_remove(&sockets->files[i]);
    for (size_t i = 0; i < sockets->count; i++)
        closep(&sockets->fds[i]);
    closep(&sockets->agent_fd);
    for (char **name = sockets->passed_names; name && *name; name++)
        free(*name);
    free(sockets->passed_names);
}
