#include "agent/native/session.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "agent/native/host.h"
#include "agent/native/sampling.h"
#include "agent/native/unwind.h"

/* The steps of starting and of opening. A negative errno is final. */
enum {
    NOT_YET = 0,
    UNDER_WAY,
    DONE,
};

/* The gate counts writers, or else has this value. */
#define GATE_MOVING UINT32_MAX

static int start_status;
static Host host;
static Session *current;

/* What a child inherits, in place of the table. */
static TableControl last_control;
static uint64_t seed;

static bool claim(int *status)
{
    int expected = NOT_YET;

    return LOAD(*status) == NOT_YET && COMPARE_EXCHANGE(*status, expected, UNDER_WAY);
}

static void offer(Session *session, int table_fd)
{
    uint64_t daemon = host.reconnect ? handover_identify_daemon(&host.daemon) : 0;

    if (handover_send(&host.daemon, table_fd, TABLE_GREETING) == 0)
        session->daemon = daemon;
    handover_close(table_fd);
}

static int open_session(Session *session)
{
    int fd = handover_create_table(sizeof(Table), host.reserve_table, &session->table);
    if (fd < 0)
        return fd;

    /* A child of a bare clone() has run no fork handler. */
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    FETCH_ADD(seed, (uint64_t)now.tv_sec << 32 ^ (uint64_t)now.tv_nsec);

    recorder_init(session->table, &last_control);
    stack_add_program(session->table);
    live_init(&session->live, &sampling_filter);
    offer(session, fd);
    return DONE;
}

static int start(void)
{
    if (!host_inspect(&host))
        return -EPERM;
    last_control = host.control;

    Session *session = mmap(NULL, sizeof(Session), PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (session == MAP_FAILED)
        return -errno;
    if (madvise(session, sizeof(Session), MADV_WIPEONFORK) < 0) {
        munmap(session, sizeof(Session));
        return -ENOSYS;
    }
    madvise(session, sizeof(Session), MADV_NOHUGEPAGE);

    unwind_init();
    stack_init(host.program, host.folder);
    session->status = open_session(session);
    STORE(current, session);
    return DONE;
}

bool session_start(void)
{
    /* The loader can allocate before the C library has an environment to read. */
    if (environ && claim(&start_status))
        STORE(start_status, start());

    int status = LOAD(start_status);
    return status == DONE || status < 0;
}

Session *session_peek(void)
{
    Session *session = LOAD(current);

    return session && LOAD(session->status) == DONE ? session : NULL;
}

int session_get(Session **ret_session)
{
    Session *session = LOAD(current);

    if (!session)
        return LOAD(start_status) < 0 ? start_status : -EAGAIN;
    if (claim(&session->status))
        STORE(session->status, host.follow_forks ? open_session(session) : -EPERM);

    int status = LOAD(session->status);
    if (status != DONE)
        return status < 0 ? status : -EAGAIN;
    *ret_session = session;
    return 0;
}

bool session_read_control(TableControl *ret_control)
{
    Session *session = LOAD(current);
    int status = session ? LOAD(session->status) : -EPERM;

    if (status != DONE) {
        *ret_control = last_control;
        return status >= 0 && host.follow_forks;
    }

    /* Written only on a change, since every thread reads it. */
    *ret_control = recorder_get_control(session->table);
    if (ret_control->enabled != last_control.enabled || ret_control->garbage != last_control.garbage ||
        ret_control->sample_bytes != last_control.sample_bytes)
        last_control = *ret_control;
    return true;
}

uint64_t session_seed(void)
{
    uint64_t state = FETCH_ADD(seed, 1);

    return sampler_random(&state);
}

Table *session_enter(Session *session)
{
    if (!host.reconnect)
        return session->table;

    for (uint32_t writers = LOAD(session->gate);;) {
        if (writers == GATE_MOVING) {
            int saved_errno = errno;

            syscall(SYS_nanosleep, (long[]){ 0, 50000 }, NULL);
            errno = saved_errno;
            writers = LOAD(session->gate);
        } else if (COMPARE_EXCHANGE(session->gate, writers, writers + 1)) {
            return session->table;
        }
    }
}

void session_leave(Session *session)
{
    if (host.reconnect)
        FETCH_SUB(session->gate, 1);
}

/* The old memfd was closed long ago, so a new daemon gets a copy, which takes the old one's address. Returns
 * its descriptor. */
static int move_table(Session *session)
{
    Table *copy;
    int fd = handover_create_table(sizeof(Table), host.reserve_table, &copy);
    if (fd < 0)
        return fd;

    recorder_copy(copy, session->table);
    if (mremap(copy, sizeof(Table), sizeof(Table), MREMAP_MAYMOVE | MREMAP_FIXED, session->table) ==
        MAP_FAILED) {
        munmap(copy, sizeof(Table));
        handover_close(fd);
        return -ENOMEM;
    }
    return fd;
}

/* If a writer is in the way, the next second brings another try. */
static void reconnect(Session *session)
{
    sigset_t all, before;
    uint32_t nobody = 0;

    /* A signal handler that freed a sample would wait at the gate for its own thread. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (COMPARE_EXCHANGE(session->gate, nobody, GATE_MOVING)) {
        int fd = move_table(session);

        if (fd >= 0)
            offer(session, fd);
        STORE(session->gate, 0);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void session_tend(Session *session)
{
    struct timespec now;

    if (!host.reconnect || clock_gettime(CLOCK_MONOTONIC_COARSE, &now) < 0)
        return;

    int64_t last = LOAD(session->tended_second);
    if (last == now.tv_sec || !COMPARE_EXCHANGE(session->tended_second, last, now.tv_sec))
        return;

    uint64_t daemon = handover_identify_daemon(&host.daemon);
    if (daemon != 0 && daemon != session->daemon)
        reconnect(session);
}

/* The child gets the present settings, and a seed that none of its siblings has. */
static void before_fork(void)
{
    TableControl control;

    session_read_control(&control);
    STORE(seed, session_seed());
}

/* Or else a thread that the parent starts next would share the child's seed. */
static void in_parent(void)
{
    STORE(seed, ~session_seed());
}

__attribute__((constructor)) static void on_load(void)
{
    int saved_errno = errno;

    next_ensure();
    this_thread.busy = true;
    if (claim(&start_status))
        STORE(start_status, start());
    if (current)
        pthread_atfork(before_fork, in_parent, sampling_in_child);
    this_thread.busy = false;
    errno = saved_errno;
}
