#include "daemon/keeper-client.h"

#include "helper/protocol.h"

enum {
    PATIENCE_SECONDS = 5
};

static int task_fd = -1;

void keeper_use_socket(int fd)
{
    task_fd = fd;
    socket_limit_waiting(fd, PATIENCE_SECONDS);
}

int keeper_ask(KeeperTask task, const char *name)
{
    uint32_t number = task;
    int ends[2], status;

    if (task_fd < 0)
        return -ENOTCONN;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;

    CLEANUP(closep) int ours = ends[0];
    CLEANUP(packet_close_fds) Packet reply = { .header = { &status, sizeof status } };
    Packet request = {
        { &number, sizeof number }, { (void *)name, strlen(name) }, .fds = { ends[1] }, .fd_count = 1
    };
    int r = packet_send(task_fd, NULL, 0, &request);

    packet_close_fds(&request);
    if (r < 0 || (r = socket_limit_waiting(ours, PATIENCE_SECONDS)) < 0 ||
        (r = packet_receive(ours, &reply)) < 0)
        return r == -EAGAIN ? -ETIMEDOUT : r == -EPIPE || r == -ECONNRESET ? -ENOTCONN : r;
    return status < 0 ? status : TAKE_FD(reply.fds[0]);
}
