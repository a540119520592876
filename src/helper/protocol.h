/* What the daemon and the helper say to each other.
 *
 * A request is one datagram: the header, the operation's arguments, and one end of a new pair of sequenced
 * sockets. The reply comes on that: its header, the result and any descriptors. So calls are independent of
 * each other, and the caller sees at once that the helper has died.
 *
 * The two programs come from one package. Those of different builds meet only during an upgrade, and then the
 * version or the sizes differ, and the helper exits to make way for the new one. */
#pragma once

#include <sys/socket.h>

#include "helper/operation.h"

enum {
    HELPER_PROTOCOL_VERSION = 1,
    HELPER_NAME_SIZE = 16,
};

typedef struct RequestHeader {
    uint32_t version;
    uint32_t result_bytes;
    char operation[HELPER_NAME_SIZE];
    int32_t pid;
    int32_t thread;
    uint64_t start_ticks;
} RequestHeader;

typedef struct ReplyHeader {
    int32_t status; /* what the operation returned; no result follows a negative one */
    uint32_t cpu_microseconds;
} ReplyHeader;

typedef struct Packet {
    struct iovec header;
    struct iovec body; /* on receipt, the room for it, and then what came */
    int fds[HELPER_MAX_FDS];
    size_t fd_count;
    uid_t sender; /* on a socket with SO_PASSCRED; else UID_UNKNOWN */
} Packet;

/* `address` is NULL on a connected socket. */
int packet_send(int fd, const struct sockaddr *address, socklen_t length, const Packet *packet);

/* Returns 0, -EPIPE at the end, -EMSGSIZE if the header is short or the body too long, -EMFILE if descriptors
 * were lost, or the kernel's error. Whatever it returns, the descriptors are the caller's to close. */
int packet_receive(int fd, Packet *packet);
void packet_close_fds(Packet *packet);

/* A reply is written with our credentials, so it goes only where it cannot pass for a request to someone
 * else, and never waits for a reader. */
bool is_reply_socket(int fd, uid_t client_uid);

/* For sending and receiving alike. */
int socket_limit_waiting(int fd, int seconds);
