#include "helper/server.h"

#include <math.h>
#include <poll.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"
#include "helper/operations.h"

enum {
    MAX_RUNNING = 64,
    STUCK_SECONDS = 30,
};

typedef struct Request {
    const HelperOperation *operation;
    HelperCall call;
    int reply_fd;
    _Alignas(uint64_t) char arguments[HELPER_MAX_ARGUMENT_BYTES];
} Request;

static atomic_uint running;
static double last_start_time;

const HelperOperation *request_operation(const RequestHeader *header, size_t argument_bytes)
{
    for (const HelperOperation *const *operation = helper_operations; *operation; operation++)
        if (header->version == HELPER_PROTOCOL_VERSION &&
            strncmp(header->operation, (*operation)->name, sizeof header->operation) == 0 &&
            argument_bytes == (*operation)->argument_bytes &&
            header->result_bytes == (*operation)->result_bytes)
            return *operation;
    return NULL;
}

static void send_reply(const Request *request, int status)
{
    const HelperCall *call = &request->call;
    ReplyHeader header = { status, (uint32_t)fmin(call->cpu_seconds * 1e6, UINT32_MAX) };
    Packet packet = { { &header, sizeof header },
                      { call->result, status < 0 ? 0 : request->operation->result_bytes },
                      .fd_count = call->fd_count };

    memcpy(packet.fds, call->fds, sizeof packet.fds);
    (void)packet_send(request->reply_fd, NULL, 0, &packet); /* the caller may have given up */
}

static void request_free(Request *request)
{
    helper_call_close_fds(&request->call);
    closep(&request->reply_fd);
    free(request->call.result);
    free(request);
}
DEFINE_CLEANUP(Request *, request_free)

static void *answer(void *argument)
{
    Request *request = argument;

    send_reply(request, helper_operation_run(request->operation, &request->call));
    request_free(request);
    running--;
    return NULL;
}

/* Returns 0, -EPROTO for a daemon of another build, -EBUSY if every thread is stuck, which only a new
 * helper mends, or the socket's error. */
static int take_request(const HelperServer *server)
{
    CLEANUP(request_freep) Request *request = calloc(1, sizeof *request);
    RequestHeader header;

    if (!request)
        return -ENOMEM;
    CLEANUP(packet_close_fds)
    Packet packet = { { &header, sizeof header }, .body = { request->arguments, sizeof request->arguments } };
    request->reply_fd = -1;

    int r = packet_receive(server->socket_fd, &packet);
    if (r < 0)
        return r == -EPIPE || r == -EMSGSIZE || r == -EMFILE || r == -EAGAIN ? 0 : r;
    if (packet.sender != server->client_uid) {
        log_debug("refused a request from user %u", packet.sender);
        return 0;
    }
    if (packet.fd_count != 1 || !is_reply_socket(packet.fds[0], server->client_uid))
        return 0;
    if (!(request->operation = request_operation(&header, packet.body.iov_len)))
        return -EPROTO;

    request->reply_fd = TAKE_FD(packet.fds[0]);
    request->call = (HelperCall){ server->procfs_fd,
                                  { header.pid, header.thread, header.start_ticks },
                                  request->arguments,
                                  .result = malloc(request->operation->result_bytes + 1) };
    if (++running <= MAX_RUNNING && request->call.result && thread_start(answer, request) == 0) {
        request = NULL;
        last_start_time = clock_seconds(CLOCK_MONOTONIC);
        return 0;
    }
    running--;
    send_reply(request, -EAGAIN);
    return running >= MAX_RUNNING && clock_seconds(CLOCK_MONOTONIC) - last_start_time > STUCK_SECONDS ? -EBUSY
                                                                                                      : 0;
}

int helper_server_run(const HelperServer *server)
{
    int timeout_ms = isfinite(server->idle_seconds) ? (int)(server->idle_seconds * 1000) : -1;

    for (;;) {
        int ready = poll(&(struct pollfd){ .fd = server->socket_fd, .events = POLLIN }, 1, timeout_ms);

        /* A call that is still running by now is stuck, and its caller has given up. */
        if (ready == 0)
            return 0;
        int r = ready > 0 ? take_request(server) : errno == EINTR ? 0 : -errno;
        if (r == -EPROTO)
            log_info("the daemon is of another version, so this helper ends");
        if (r < 0)
            return r == -EPROTO ? 0 : r;
    }
}
