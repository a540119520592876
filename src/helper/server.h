/* Answers the daemon's requests, each on a thread of its own, since any of them may hang. */
#pragma once

#include "helper/protocol.h"

typedef struct HelperServer {
    int socket_fd; /* takes datagrams, and has SO_PASSCRED */
    int procfs_fd;
    uid_t client_uid;    /* the one user who is answered */
    double idle_seconds; /* after which it ends; INFINITY for never */
} HelperServer;

/* Returns the operation that a request asks for, or NULL if this build knows of none like it. */
const HelperOperation *request_operation(const RequestHeader *header, size_t argument_bytes);

/* Returns 0 once it has been idle or has met a daemon of another build, or a negative errno. */
int helper_server_run(const HelperServer *server);
