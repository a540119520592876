#include "ingest/inbox.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "base/log.h"
#include "base/worker.h"
#include "ingest/message.h"
#include "procfs/authority.h"
#include "render/json.h"
#include "runtime/runtimes.h"
#include "runtime/table.h"

enum {
    /* A read may hold two thousand short lines, and answering them all would starve the other peers. */
    MAX_REFUSALS_PER_READ = 64,
    /* With one, a full backlog would take thousands of turns of the loop to clear. */
    CONNECTIONS_PER_TURN = 16,
    /* The kernel's SCM_MAX_FD. It would close on our thread those that we had no room for. */
    MAX_PASSED_DESCRIPTORS = 253,
    /* With this many descriptors waiting to be closed, nothing more is read. */
    MAX_CLOSING = 256,
    READ_BYTES = 4096,
};

typedef struct Peer {
    Inbox *inbox;
    size_t index;
    sd_event_source *source;
    int fd;
    int table_fd; /* passed, and waiting for its line */
    pid_t pid;
    uid_t uid;
    uid_t vetted_uid; /* one that its process may have */
    bool identified;
    bool heard;
    bool stalled;    /* by a shortage, until the next poll */
    bool drained;    /* read to its end, so no descriptor is queued in it */
    uint64_t serial; /* of its process */
    Buffer pending;
} Peer;

struct Inbox {
    InboxOptions options;
    int fd;
    sd_event_source *source;
    Worker *worker;
    size_t closing;
    bool stalled; /* some peer is */
    Peer *peers[MAX_PEERS];
    size_t count;
};

typedef struct CloseJob {
    Job job;
    Inbox *inbox; /* for finish_close() alone */
    int fd;
} CloseJob;

static void run_close(Job *job)
{
    close(((CloseJob *)job)->fd);
}

static void finish_close(Job *job)
{
    ((CloseJob *)job)->inbox->closing--;
}

/* Closing a file on FUSE, or a socket that lingers, waits for whoever is behind it. */
static void discard_descriptor(Inbox *inbox, int fd)
{
    CloseJob *job = table_is_memfd(fd) ? NULL : malloc(sizeof *job);

    if (!job) {
        close(fd);
        return;
    }
    *job = (CloseJob){ { .run = run_close, .finish = finish_close }, inbox, fd };
    inbox->closing++;
    worker_submit(inbox->worker, &job->job);
}

/* Such descriptors may be queued in it. */
static void hang_up(Inbox *inbox, int fd)
{
    shutdown(fd, SHUT_RDWR);
    discard_descriptor(inbox, fd);
}

/* Switches the source off until the next poll. */
static bool pause_if_clogged(Inbox *inbox, sd_event_source *source)
{
    if (inbox->closing >= MAX_CLOSING)
        worker_collect(inbox->worker);
    if (inbox->closing < MAX_CLOSING)
        return false;
    sd_event_source_set_enabled(source, SD_EVENT_OFF);
    return true;
}

static void peer_free(Peer *peer)
{
    Inbox *inbox = peer->inbox;

    inbox->peers[peer->index] = inbox->peers[--inbox->count];
    inbox->peers[peer->index]->index = peer->index;
    sd_event_source_disable_unref(peer->source);
    closep(&peer->table_fd);
    if (peer->drained)
        close(peer->fd);
    else
        hang_up(inbox, peer->fd);
    buffer_done(&peer->pending);
    free(peer);
}

/* A peer that does not read its answers loses them. */
static void refuse(Inbox *inbox, int fd, const char *sentence)
{
    CLEANUP(buffer_done) Buffer line = { 0 };

    inbox->options.model->health.refused_messages++;
    log_debug("agent.sock: %s", sentence);
    json_error_line(&line, sentence);
    (void)send(fd, line.data, line.length, MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* A child can keep the connection while the process that made it runs a set-user-ID program, or exits and
 * leaves its PID to another. The model's UID may be a poll old, so a difference is checked afresh. */
static bool speaks_for(Peer *peer, const Process *process)
{
    ProcIdentity identity = process_identity(process);

    if (peer->uid == 0 || process->status.uid == peer->vetted_uid)
        return true;
    CLEANUP(closep) int procfs_fd = open(peer->inbox->options.procfs_path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (!proc_is_under_user(procfs_fd, &identity, peer->uid))
        return false;
    peer->vetted_uid = process->status.uid;
    return true;
}

/* memmon attach passes on the table of a process that cannot reach the socket, as in a container. With no
 * table, memmon detach says that one has gone. */
static int find_represented(const Peer *peer, const Message *message, Process **ret, Error *error)
{
    const InboxOptions *options = &peer->inbox->options;

    if (options->find_process(message->for_pid, options->context, ret) < 0)
        return error_set(error, -ENOMEM, "The daemon is out of memory.");
    if (!*ret || (double)(*ret)->start_ticks != message->start_ticks)
        return error_set(error, -ESRCH, "The daemon cannot see that process under that PID.");

    CLEANUP(closep) int procfs_fd = open(options->procfs_path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    ProcIdentity identity = process_identity(*ret);
    if (peer->uid != 0 && !proc_is_under_user(procfs_fd, &identity, peer->uid))
        return error_set(error, -EPERM, "That process is another user's.");
    return 0;
}

static int pass_to_runtime(Peer *peer, Process *process, const Runtime *runtime, const char *line,
                           Error *error)
{
    static const char answer[] = "{}\n";
    const InboxOptions *options = &peer->inbox->options;
    int r = runtime->hear ? runtime->hear(options->model, process, line, error)
                          : error_set(error, -EINVAL, "That runtime sends no lines of its own.");

    agents_take_feed(options->agents, process);
    if (r > 0)
        (void)send(peer->fd, answer, strlen(answer), MSG_DONTWAIT | MSG_NOSIGNAL);
    return r;
}

/* After -ENOMEM the line can be handled again. */
static int handle_line(Peer *peer, const char *line, Error *error)
{
    const InboxOptions *options = &peer->inbox->options;
    Process *process = hashmap_get(&options->model->by_serial, peer->serial);
    Message message;
    int r = message_parse(line, &message, error);

    if (r < 0 || (message.for_pid != 0 && (r = find_represented(peer, &message, &process, error)) < 0))
        return r;
    if (!process && message.greeting && peer->table_fd >= 0)
        agents_keep_departed(options->agents, TAKE_FD(peer->table_fd), peer->pid, peer->uid);
    if (!process)
        return error_set(error, -ESRCH, "The process that connected has exited; connect again.");
    if (message.for_pid == 0 && !speaks_for(peer, process))
        return error_set(error, -EPERM, "The process that connected is now another user's; connect again.");
    if (message.for_pid != 0 && peer->table_fd < 0) {
        agents_drop_abandoned(options->agents, process);
        if (runtimes[message.kind]->wake)
            runtimes[message.kind]->wake(options->model, process);
        return 0;
    }
    if (message.kind >= 0 && !message.greeting)
        return pass_to_runtime(peer, process, runtimes[message.kind], line, error);
    if (message.greeting && peer->table_fd < 0)
        return error_set(error, -EINVAL, "An agent must pass its table, as a memfd.");
    if (message.greeting)
        addressee_stamp_table(&options->addressee, peer->table_fd);
    if (message.greeting &&
        ((r = agents_reserve(options->agents)) < 0 ||
         (r = agents_attach(options->agents, process, TAKE_FD(peer->table_fd), error)) < 0))
        return r;

    for (size_t i = 0; i < message.pool_count; i++) {
        int result = pool_report(options->model, process, message.pools[i].name, &message.pools[i].report);

        if (result == -ENOMEM && !message.greeting)
            return result;
        if (result < 0)
            r = error_set(error, -EDQUOT, "There is no room for the pool \"%s\".", message.pools[i].name);
    }
    return r;
}

static bool refuse_long_line(Peer *peer)
{
    peer->inbox->options.model->health.bound_hits[BOUND_AGENT_LINE]++;
    refuse(peer->inbox, peer->fd, "The line is longer than 16 KiB.");
    return false;
}

/* Returns true, since the peer is kept. */
static bool stall(Peer *peer, int error)
{
    peer->inbox->options.model->health.bound_hits[error == -ENOMEM ? BOUND_MEMORY : BOUND_DESCRIPTORS]++;
    if (peer->source)
        sd_event_source_set_enabled(peer->source, SD_EVENT_OFF);
    peer->stalled = peer->inbox->stalled = true;
    return true;
}

/* Returns whether to keep the peer. */
static bool handle_lines(Peer *peer)
{
    Buffer *pending = &peer->pending;
    size_t start = 0, refusals = 0;

    for (char *end; (end = memchr(pending->data + start, '\n', pending->length - start));) {
        char *line = pending->data + start;
        size_t length = (size_t)(end - line);
        Error error;

        if (length > MESSAGE_MAX_BYTES)
            return refuse_long_line(peer);
        *end = '\0';
        int r = strlen(line) != length            ? error_set(&error, -EINVAL, "The line holds a NUL byte.")
                : line[strspn(line, " \t\v\f\r")] ? handle_line(peer, line, &error)
                                                  : 0;
        if (r == -ENOMEM) {
            *end = '\n';
            stall(peer, r);
            break;
        }
        start += length + 1;
        if (r >= 0)
            continue;
        if (++refusals > MAX_REFUSALS_PER_READ) {
            refuse(peer->inbox, peer->fd, "Too many lines were refused at once; connect again.");
            return false;
        }
        refuse(peer->inbox, peer->fd, error.message);
    }
    pending->length -= start;
    memmove(pending->data, pending->data + start, pending->length);
    if (peer->stalled)
        return true;
    return pending->length > MESSAGE_MAX_BYTES ? refuse_long_line(peer) : !peer->drained;
}

static void take_descriptors(Peer *peer, struct msghdr *header)
{
    struct cmsghdr *control = CMSG_FIRSTHDR(header);

    if (!control || control->cmsg_level != SOL_SOCKET || control->cmsg_type != SCM_RIGHTS)
        return;
    for (size_t offset = 0; CMSG_LEN(offset + sizeof(int)) <= control->cmsg_len; offset += sizeof(int)) {
        int fd;

        memcpy(&fd, CMSG_DATA(control) + offset, sizeof fd);
        if (peer->table_fd < 0 && table_is_memfd(fd))
            peer->table_fd = fd;
        else
            discard_descriptor(peer->inbox, fd);
    }
}

/* What is read must not be lost, and the kernel drops a table for which there is no descriptor. An agent
 * passes its table with its first byte. */
static int make_room(Peer *peer)
{
    CLEANUP(closep) int fd = peer->heard ? -1 : fcntl(peer->fd, F_DUPFD_CLOEXEC, 0);
    Buffer *pending = &peer->pending;

    if (!peer->heard && fd < 0)
        return -errno;
    return array_reserve(&pending->data, &pending->capacity, pending->length + READ_BYTES + 1, 1);
}

/* One read for each turn of the loop, so that a flood cannot hold up a poll. Returns whether to keep the
 * peer. */
static bool receive(Peer *peer)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(MAX_PASSED_DESCRIPTORS * sizeof(int))];
    char bytes[READ_BYTES];
    struct msghdr header = { .msg_iov = &(struct iovec){ bytes, sizeof bytes },
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control };
    int r = make_room(peer);

    if (r < 0)
        return stall(peer, r);
    ssize_t length = recvmsg(peer->fd, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (length < 0)
        return errno == EAGAIN;
    take_descriptors(peer, &header);
    peer->heard = true;
    peer->drained = length == 0;

    /* The last line need not end in a newline. */
    buffer_append(&peer->pending, length > 0 ? bytes : "\n", length > 0 ? (size_t)length : 1);
    return handle_lines(peer);
}

static int on_readable(sd_event_source *source, UNUSED int fd, UNUSED uint32_t events, void *peer)
{
    if (!pause_if_clogged(((Peer *)peer)->inbox, source) && !receive(peer))
        peer_free(peer);
    return 0;
}

static bool has_room(const Inbox *inbox, uid_t uid)
{
    size_t users = 0;

    for (size_t i = 0; i < inbox->count; i++)
        users += inbox->peers[i]->uid == uid;
    return inbox->count < MIN(inbox->options.spare_descriptors / 2, MAX_PEERS) && users < MAX_PEERS_PER_USER;
}

/* Returns whether to keep the peer. */
static bool identify(Peer *peer)
{
    const InboxOptions *options = &peer->inbox->options;
    Process *process = NULL;
    int r = options->find_process(peer->pid, options->context, &process);

    if (r < 0)
        return stall(peer, r);
    if (!process && !options->model->settings->policies.keeps_exited_tables) {
        refuse(peer->inbox, peer->fd, "The daemon cannot see your process.");
        return false;
    }
    peer->identified = true;
    peer->serial = process ? process->subject.serial : 0;
    return true;
}

/* Takes a new peer, or one that was stalled, as far as it goes without waiting. */
static void attend(Peer *peer)
{
    peer->stalled = false;
    bool kept = !peer->identified ? identify(peer) : !peer->heard || handle_lines(peer);

    /* An agent has usually said all and hung up by now, so a burst of them takes no places. */
    for (int i = 0; i < 2 && kept && !peer->stalled; i++)
        kept = receive(peer);
    if (!kept)
        peer_free(peer);
    else if (!peer->stalled && !peer->source &&
             sd_event_add_io(peer->inbox->options.event, &peer->source, peer->fd, EPOLLIN, on_readable,
                             peer) < 0)
        stall(peer, -ENOMEM);
}

static bool accept_one(Inbox *inbox)
{
    CLEANUP(freep) Peer *peer = malloc(sizeof *peer);
    int fd = peer ? accept4(inbox->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK) : -1;
    struct ucred credentials;
    socklen_t length = sizeof credentials;

    /* In a shortage the socket would stay readable and the loop would spin. The next poll tries again. */
    if (fd < 0 && (!peer || (errno != EAGAIN && errno != ECONNABORTED)))
        sd_event_source_set_enabled(inbox->source, SD_EVENT_OFF);
    if (fd < 0)
        return false;

    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &credentials, &length) < 0) {
        hang_up(inbox, fd);
    } else if (!has_room(inbox, credentials.uid)) {
        inbox->options.model->health.bound_hits[BOUND_AGENT_CONNECTIONS]++;
        refuse(inbox, fd, "There are too many connections.");
        hang_up(inbox, fd);
    } else {
        *peer = (Peer){
            inbox, inbox->count, NULL, fd, -1, credentials.pid, credentials.uid, .vetted_uid = credentials.uid
        };
        inbox->peers[inbox->count++] = peer;
        attend(TAKE_POINTER(peer));
        /* Those behind a stalled one wait in the backlog, where they take no places. */
        if (inbox->stalled)
            sd_event_source_set_enabled(inbox->source, SD_EVENT_OFF);
    }
    return !inbox->stalled;
}

static int on_connection(sd_event_source *source, UNUSED int fd, UNUSED uint32_t events, void *inbox)
{
    for (int i = 0; i < CONNECTIONS_PER_TURN && !pause_if_clogged(inbox, source) && accept_one(inbox); i++)
        continue;
    return 0;
}

int inbox_new(const InboxOptions *options, int fd, Inbox **ret)
{
    Inbox *inbox = malloc(sizeof *inbox);

    if (!inbox) {
        close(fd);
        return -ENOMEM;
    }
    *inbox = (Inbox){ .options = *options, .fd = fd, .worker = worker_new() };
    int r = !inbox->worker ? -ENOMEM
            : fcntl(fd, F_SETFL, O_NONBLOCK) < 0
                ? -errno
                : sd_event_add_io(options->event, &inbox->source, fd, EPOLLIN, on_connection, inbox);
    if (r < 0) {
        inbox_free(inbox);
        return r;
    }
    *ret = inbox;
    return 0;
}

void inbox_free(Inbox *inbox)
{
    if (!inbox)
        return;
    while (inbox->count > 0) {
        inbox->peers[0]->drained = true; /* the worker is about to go */
        peer_free(inbox->peers[0]);
    }
    sd_event_source_disable_unref(inbox->source);
    worker_free(inbox->worker);
    close(inbox->fd);
    free(inbox);
}

int inbox_listener(const Inbox *inbox)
{
    return inbox->fd;
}

int inbox_replace_listener(Inbox *inbox, int fd)
{
    int r = sd_event_source_set_io_fd(inbox->source, fd);

    if (r < 0) {
        close(fd);
        return r;
    }
    /* Its backlog may hold passed descriptors. */
    discard_descriptor(inbox, inbox->fd);
    inbox->fd = fd;
    return 0;
}

void inbox_resume(Inbox *inbox)
{
    inbox->stalled = false;
    /* From the end, since the last takes the place of one that is freed. */
    for (size_t i = inbox->count; i-- > 0;) {
        Peer *peer = inbox->peers[i];

        if (peer->source)
            sd_event_source_set_enabled(peer->source, SD_EVENT_ON);
        if (peer->stalled)
            attend(peer);
    }
    sd_event_source_set_enabled(inbox->source, inbox->stalled ? SD_EVENT_OFF : SD_EVENT_ON);
    worker_collect(inbox->worker);
}
