#include "helper/protocol.h"

#include <fcntl.h>

typedef union Control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(struct ucred)) + CMSG_SPACE(HELPER_MAX_FDS * sizeof(int))];
} Control;

int packet_send(int fd, const struct sockaddr *address, socklen_t length, const Packet *packet)
{
    size_t fd_bytes = packet->fd_count * sizeof(int);
    struct iovec parts[] = { packet->header, packet->body };
    Control control = { .bytes = { 0 } };
    struct msghdr message = { .msg_name = (void *)address,
                              .msg_namelen = length,
                              .msg_iov = parts,
                              .msg_iovlen = ARRAY_SIZE(parts),
                              .msg_control = &control,
                              .msg_controllen = fd_bytes > 0 ? CMSG_SPACE(fd_bytes) : 0 };

    control.header.cmsg_len = CMSG_LEN(fd_bytes);
    control.header.cmsg_level = SOL_SOCKET;
    control.header.cmsg_type = SCM_RIGHTS;
    memcpy(control.bytes + CMSG_LEN(0), packet->fds, fd_bytes);
    return TEMP_FAILURE_RETRY(sendmsg(fd, &message, MSG_NOSIGNAL)) < 0 ? -errno : 0;
}

static void read_control(const struct cmsghdr *control, Packet *packet)
{
    const unsigned char *data = CMSG_DATA(control);
    struct ucred sender;
    int fd;

    if (control->cmsg_type == SCM_CREDENTIALS) {
        memcpy(&sender, data, sizeof sender);
        packet->sender = sender.uid;
    }
    for (size_t i = 0; control->cmsg_type == SCM_RIGHTS && CMSG_LEN(i) < control->cmsg_len; i += sizeof fd) {
        memcpy(&fd, data + i, sizeof fd);
        if (packet->fd_count < HELPER_MAX_FDS)
            packet->fds[packet->fd_count++] = fd;
        else
            close(fd);
    }
}

int packet_receive(int fd, Packet *packet)
{
    struct iovec parts[] = { packet->header, packet->body };
    Control control;
    struct msghdr message = { .msg_iov = parts,
                              .msg_iovlen = ARRAY_SIZE(parts),
                              .msg_control = &control,
                              .msg_controllen = sizeof control };
    ssize_t length = TEMP_FAILURE_RETRY(recvmsg(fd, &message, MSG_CMSG_CLOEXEC));

    packet->fd_count = 0;
    packet->sender = UID_UNKNOWN;
    if (length < 0)
        return -errno;
    for (struct cmsghdr *item = CMSG_FIRSTHDR(&message); item; item = CMSG_NXTHDR(&message, item))
        if (item->cmsg_level == SOL_SOCKET)
            read_control(item, packet);
    if (length == 0)
        return -EPIPE;
    if (message.msg_flags & MSG_CTRUNC)
        return -EMFILE;
    if (message.msg_flags & MSG_TRUNC || (size_t)length < packet->header.iov_len)
        return -EMSGSIZE;
    packet->body.iov_len = (size_t)length - packet->header.iov_len;
    return 0;
}

void packet_close_fds(Packet *packet)
{
    while (packet->fd_count > 0)
        closep(&packet->fds[--packet->fd_count]);
}

bool is_reply_socket(int fd, uid_t client_uid)
{
    struct ucred peer;
    int type;

    return getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){ sizeof type }) == 0 &&
           type == SOCK_SEQPACKET &&
           getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof peer }) == 0 &&
           peer.uid == client_uid && fcntl(fd, F_SETFL, O_NONBLOCK) == 0;
}

int socket_limit_waiting(int fd, int seconds)
{
    struct timeval patience = { .tv_sec = seconds };

    return setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) < 0 ||
                   setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) < 0
               ? -errno
               : 0;
}
