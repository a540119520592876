#include "http/peer.h"

#include <fcntl.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>

#include "base/address.h"
#include "base/error.h"
#include "base/file.h"
#include "procfs/process.h"

enum {
    /* What the kernel reports for a user who has no number in our user namespace. */
    OVERFLOW_UID = 65534,
    MAX_GROUPS = 1024,
};

static void set_end(const Address *address, __be32 ret_host[static 4], __be16 *ret_port)
{
    if (address->any.sa_family == AF_INET)
        memcpy(ret_host, &address->v4.sin_addr, sizeof address->v4.sin_addr);
    else
        memcpy(ret_host, &address->v6.sin6_addr, sizeof address->v6.sin6_addr);
    *ret_port = address->any.sa_family == AF_INET ? address->v4.sin_port : address->v6.sin6_port;
}

/* Asks for the one socket whose own address is `theirs`, and whose peer's is `ours`. */
static int find_socket(const Address *theirs, const Address *ours, struct inet_diag_msg *ret)
{
    struct {
        struct nlmsghdr head;
        struct inet_diag_req_v2 body;
    } question = {
        { sizeof question, SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST },
        { (__u8)theirs->any.sa_family, IPPROTO_TCP, .idiag_states = ~0U,
          .id.idiag_cookie = { INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE } },
    };
    struct {
        struct nlmsghdr head;
        struct inet_diag_msg body;
    } answer;
    CLEANUP(closep) int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG);
    ssize_t length;

    set_end(theirs, question.body.id.idiag_src, &question.body.id.idiag_sport);
    set_end(ours, question.body.id.idiag_dst, &question.body.id.idiag_dport);
    /* The kernel answers before send() returns. */
    if (fd < 0 || send(fd, &question, sizeof question, 0) < 0 ||
        (length = recv(fd, &answer, sizeof answer, 0)) < 0)
        return -errno;
    if (length != sizeof answer || answer.head.nlmsg_type != SOCK_DIAG_BY_FAMILY)
        return -ENOENT;
    *ret = answer.body;
    return 0;
}

static int tcp_user(int fd, const Address *ours, uid_t *ret)
{
    struct inet_diag_msg found = { 0 };
    Address theirs = { 0 };

    if (getpeername(fd, &theirs.any, &(socklen_t){ sizeof theirs }) < 0)
        return -errno;
    int r = find_socket(&theirs, ours, &found);
    if (r < 0)
        return r;
    /* Where the connection is gone, the kernel offers a listener on the same port. And a socket that has been
     * closed has no inode, and reads as root's. */
    if (found.idiag_state == TCP_LISTEN || found.idiag_inode == 0)
        return -ENOTCONN;
    *ret = found.idiag_uid;
    return 0;
}

static int unix_user(int fd, uid_t *ret)
{
    struct ucred credentials;

    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &credentials, &(socklen_t){ sizeof credentials }) < 0)
        return -errno;
    *ret = credentials.uid;
    return 0;
}

/* "         0          0 4294967295" */
static bool every_user_has_a_number(void)
{
    char text[64];
    ssize_t length = file_read_once_at(AT_FDCWD, "/proc/self/uid_map", text, sizeof text);

    return length == -ENOENT || (length > 0 && strstr(text, " 4294967295\n"));
}

int peer_user(int fd, uid_t *ret)
{
    Address ours = { 0 };
    uid_t uid = UID_UNKNOWN;
    int r = getsockname(fd, &ours.any, &(socklen_t){ sizeof ours }) < 0 ? -errno
            : ours.any.sa_family == AF_UNIX                             ? unix_user(fd, &uid)
                                                                        : tcp_user(fd, &ours, &uid);

    if (error_is_shortage(r))
        return r;
    *ret = uid == OVERFLOW_UID && !every_user_has_a_number() ? UID_UNKNOWN : uid;
    return 0;
}

bool peer_has_group(int fd, gid_t group)
{
    struct ucred credentials;
    gid_t groups[MAX_GROUPS];
    socklen_t size = sizeof groups;

    /* Over TCP this succeeds, with no user. */
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &credentials, &(socklen_t){ sizeof credentials }) < 0 ||
        credentials.uid == UID_UNKNOWN)
        return false;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, groups, &size) < 0)
        size = 0;
    for (size_t i = 0; i < size / sizeof *groups; i++)
        if (groups[i] == group)
            return true;
    return credentials.gid == group;
}
