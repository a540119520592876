#include "http/tunnel.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/socket.h>

enum {
    RECORD_BYTES = 16 << 10,
    INPUT_BYTES = 2 << 10,
};

typedef enum TunnelState {
    TUNNEL_NEW,
    TUNNEL_GREETING, /* in the handshake, waiting for the client */
    TUNNEL_WORKING,  /* likewise, and the session is the worker's */
    TUNNEL_RELAYING,
    TUNNEL_ENDED,
} TunnelState;

struct Tunnel {
    const TunnelOptions *options;
    TunnelState state;
    atomic_bool abandoned;
    int outer_fd;
    int inner_fd;
    sd_event_source *outer;
    sd_event_source *inner;
    Tls *tls;
    gnutls_session_t session;

    bool output_blocked;
    bool input_ended;
    size_t input_length; /* decrypted, and not yet passed on */
    char input[INPUT_BYTES];
};

typedef struct Step {
    Job job;
    Tunnel *tunnel;
    int result;
} Step;

void tunnel_free(Tunnel *tunnel)
{
    if (!tunnel)
        return;
    tunnel->abandoned = true;
    if (tunnel->state == TUNNEL_WORKING)
        return;
    sd_event_source_disable_unref(tunnel->outer);
    sd_event_source_disable_unref(tunnel->inner);
    if (tunnel->session)
        gnutls_deinit(tunnel->session);
    tls_unref(tunnel->tls);
    closep(&tunnel->outer_fd);
    closep(&tunnel->inner_fd);
    free(tunnel);
}

/* A source with no events is switched off, since a hang-up would still be reported again and again. */
static bool watch(sd_event_source *source, uint32_t events)
{
    return (events == 0 || sd_event_source_set_io_events(source, events) >= 0) &&
           sd_event_source_set_enabled(source, events != 0 ? SD_EVENT_ON : SD_EVENT_OFF) >= 0;
}

/* The library then closes its side, and with that the tunnel is freed. */
static void end(Tunnel *tunnel)
{
    tunnel->state = TUNNEL_ENDED;
    watch(tunnel->outer, 0);
    watch(tunnel->inner, 0);
    shutdown(tunnel->inner_fd, SHUT_RDWR);
}

static bool must_retry(ssize_t result)
{
    return result == GNUTLS_E_AGAIN || result == GNUTLS_E_INTERRUPTED;
}

static void relay_input(Tunnel *tunnel)
{
    while (!tunnel->input_ended) {
        ssize_t length = tunnel->input_length > 0
                             ? (ssize_t)tunnel->input_length
                             : gnutls_record_recv(tunnel->session, tunnel->input, sizeof tunnel->input);
        if (must_retry(length))
            return;
        ssize_t sent = length > 0 ? send(tunnel->inner_fd, tunnel->input, (size_t)length, MSG_NOSIGNAL) : 0;
        if (sent < 0 && errno == EAGAIN) {
            tunnel->input_length = (size_t)length;
            return;
        }
        /* A client that has closed only its own side still gets its reply. */
        tunnel->input_ended = sent <= 0;
        tunnel->input_length = sent > 0 ? (size_t)(length - sent) : 0;
        memmove(tunnel->input, tunnel->input + MAX(sent, 0), tunnel->input_length);
    }
    shutdown(tunnel->inner_fd, SHUT_WR);
}

/* Returns false at the end. GnuTLS wants the same bytes again after it was blocked, so they stay in the
 * socket until they have gone. */
static bool relay_output(Tunnel *tunnel)
{
    char bytes[RECORD_BYTES];

    for (;;) {
        ssize_t length = recv(tunnel->inner_fd, bytes, sizeof bytes, MSG_PEEK);

        if (length < 0 && errno == EAGAIN)
            return true;
        if (length <= 0) {
            gnutls_bye(tunnel->session, GNUTLS_SHUT_WR);
            return false;
        }
        ssize_t sent = gnutls_record_send(tunnel->session, bytes, (size_t)length);
        if ((tunnel->output_blocked = must_retry(sent)))
            return true;
        if (sent <= 0 || recv(tunnel->inner_fd, bytes, (size_t)sent, 0) != sent)
            return false;
    }
}

static bool relay(Tunnel *tunnel)
{
    relay_input(tunnel);
    if (!relay_output(tunnel))
        return false;

    bool holds_input = tunnel->input_length > 0;
    return watch(tunnel->outer, (tunnel->input_ended || holds_input ? 0 : EPOLLIN) |
                                    (tunnel->output_blocked ? EPOLLOUT : 0)) &&
           watch(tunnel->inner, (tunnel->output_blocked ? 0 : EPOLLIN) | (holds_input ? EPOLLOUT : 0));
}

static void run_step(Job *job)
{
    Step *step = (Step *)job;

    if (!step->tunnel->abandoned)
        step->result = gnutls_handshake(step->tunnel->session);
}

static void finish_step(Job *job)
{
    const Step *step = (Step *)job;
    Tunnel *tunnel = step->tunnel;
    bool goes_on;

    tunnel->state = step->result == 0 ? TUNNEL_RELAYING : TUNNEL_GREETING;
    if (tunnel->abandoned) {
        tunnel_free(tunnel);
        return;
    }
    if (step->result == 0)
        goes_on = relay(tunnel);
    else
        goes_on = must_retry(step->result) &&
                  watch(tunnel->outer, gnutls_record_get_direction(tunnel->session) ? EPOLLOUT : EPOLLIN);
    if (!goes_on)
        end(tunnel);
}

static bool start_step(Tunnel *tunnel)
{
    Step *step = watch(tunnel->outer, 0) ? malloc(sizeof *step) : NULL;

    if (!step)
        return false;
    *step = (Step){ { run_step, .finish = finish_step }, .tunnel = tunnel };
    tunnel->state = TUNNEL_WORKING;
    worker_submit(tunnel->options->worker, &step->job);
    return true;
}

static int on_ready(UNUSED sd_event_source *source, UNUSED int fd, UNUSED uint32_t events, void *context)
{
    Tunnel *tunnel = context;

    if (tunnel->state == TUNNEL_RELAYING ? !relay(tunnel) : !start_step(tunnel)) {
        end(tunnel);
        tunnel->options->ended(tunnel->options->context);
    }
    return 0;
}

Tunnel *tunnel_new(const TunnelOptions *options, int outer_fd, int inner_fd)
{
    Tunnel *tunnel = malloc(sizeof *tunnel);

    if (tunnel) {
        *tunnel = (Tunnel){ options, .outer_fd = outer_fd, .inner_fd = inner_fd };
    } else {
        close(outer_fd);
        close(inner_fd);
    }
    return tunnel;
}

void tunnel_begin(Tunnel *tunnel, Tls *tls)
{
    sd_event *event = tunnel->options->event;

    tunnel->state = TUNNEL_GREETING;
    tunnel->tls = tls_ref(tls);
    if (tls_open_session(tls, tunnel->outer_fd, &tunnel->session) < 0 ||
        sd_event_add_io(event, &tunnel->outer, tunnel->outer_fd, EPOLLIN, on_ready, tunnel) < 0 ||
        sd_event_add_io(event, &tunnel->inner, tunnel->inner_fd, 0, on_ready, tunnel) < 0 ||
        !watch(tunnel->inner, 0))
        end(tunnel);
}

bool tunnel_has_begun(const Tunnel *tunnel)
{
    return tunnel->state != TUNNEL_NEW;
}

bool tunnel_is_waiting(const Tunnel *tunnel)
{
    return tunnel->state == TUNNEL_NEW || tunnel->state == TUNNEL_WORKING;
}

bool tunnel_is_relaying(const Tunnel *tunnel)
{
    return tunnel->state == TUNNEL_RELAYING;
}

int tunnel_socket(const Tunnel *tunnel)
{
    return tunnel->outer_fd;
}
