#include "helper/client.h"

#include <stdatomic.h>
#include <stdio.h>
#include <sys/un.h>

#include "base/error.h"
#include "helper/protocol.h"

/* Long enough to start the helper on a host that is short of memory. */
enum {
    PATIENCE_SECONDS = 30
};

static struct sockaddr_un helper_address;
static int helper_fd = -1;
static atomic_bool present;

bool helper_is_present(void)
{
    return present;
}

void helper_look(void)
{
    if (helper_address.sun_family != AF_UNIX)
        return;

    CLEANUP(closep) int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd >= 0)
        present = connect(fd, (struct sockaddr *)&helper_address, sizeof helper_address) == 0;
}

void helper_lose_socket(void)
{
    present = false;
}

void helper_use_folder(const char *runtime_directory)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };

    if (snprintf(address.sun_path, sizeof address.sun_path, "%s/" HELPER_SOCKET_NAME, runtime_directory) <
        (int)sizeof address.sun_path)
        helper_address = address;
    helper_look();
}

void helper_use_socket(int fd)
{
    helper_fd = fd;
    present = true;
    socket_limit_waiting(fd, PATIENCE_SECONDS);
}

static int deliver(const Packet *packet)
{
    if (helper_fd >= 0)
        return packet_send(helper_fd, NULL, 0, packet);

    CLEANUP(closep) int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    int r = fd < 0 ? -errno : socket_limit_waiting(fd, PATIENCE_SECONDS);
    return r < 0 ? r : packet_send(fd, (struct sockaddr *)&helper_address, sizeof helper_address, packet);
}

/* Returns the socket on which the reply will come. */
static int send_request(const HelperOperation *operation, const HelperCall *call)
{
    RequestHeader header = { HELPER_PROTOCOL_VERSION, (uint32_t)operation->result_bytes,
                             .pid = call->process.pid, call->process.thread, call->process.start_ticks };
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    CLEANUP(closep) int ours = ends[0];
    CLEANUP(closep) int theirs = ends[1];
    Packet packet = { { &header, sizeof header },
                      { (void *)call->arguments, operation->argument_bytes },
                      .fds = { theirs },
                      .fd_count = 1 };

    snprintf(header.operation, sizeof header.operation, "%s", operation->name);
    int r = socket_limit_waiting(ours, PATIENCE_SECONDS);
    return r < 0 || (r = deliver(&packet)) < 0 ? r : TAKE_FD(ours);
}

static int receive_reply(int fd, const HelperOperation *operation, HelperCall *call)
{
    ReplyHeader header;
    CLEANUP(packet_close_fds)
    Packet packet = { { &header, sizeof header }, .body = { call->result, operation->result_bytes } };
    int r = packet_receive(fd, &packet);

    if (r < 0)
        return r == -EMFILE ? r : -EAGAIN;
    call->by_helper = true;
    call->cpu_seconds = header.cpu_microseconds / 1e6;
    if (header.status < 0)
        return header.status;
    if (packet.body.iov_len != operation->result_bytes)
        return -EAGAIN;
    memcpy(call->fds, packet.fds, sizeof call->fds);
    call->fd_count = packet.fd_count;
    packet.fd_count = 0;
    return header.status;
}

int helper_call(const HelperOperation *operation, HelperCall *call)
{
    bool may_exist = helper_fd >= 0 || helper_address.sun_family == AF_UNIX;
    CLEANUP(closep) int fd = may_exist ? send_request(operation, call) : -ENOENT;

    if (fd >= 0)
        return receive_reply(fd, operation, call);
    if (fd == -EAGAIN || error_is_shortage(fd))
        return fd;
    /* One that was there a moment ago is probably being restarted. */
    return present ? -EAGAIN : helper_operation_run(operation, call);
}
