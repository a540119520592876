#include "agent/native/session.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "agent/common/footprint.h"
#include "agent/native/confinement.h"
#include "agent/native/fast-state.h"
#include "agent/native/host.h"
#include "agent/native/next.h"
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
static unsigned live_levels; /* that are mapped */
static bool is_fitting;
static bool is_hooked;

/* What a child inherits, in place of the table. */
static TableControl last_control;
static uint64_t seed;

static bool claim(int *status)
{
    int expected = NOT_YET;

    return LOAD(*status) == NOT_YET && COMPARE_EXCHANGE(*status, expected, UNDER_WAY);
}

static_assert((int)FOOTPRINT_MAX_HALVINGS < LIVE_LEVELS, "a level always remains");

static size_t session_size(unsigned levels)
{
    return offsetof(Session, live) + live_size(levels);
}

/* Private memory counts against both limits, and the shared table against only one. */
static unsigned levels_within_limits(void)
{
    unsigned for_space = footprint_halvings(RLIMIT_AS), for_data = footprint_halvings(RLIMIT_DATA);

    return LIVE_LEVELS - (for_space > for_data ? for_space : for_data);
}

static TableCapacity capacity_within_limits(void)
{
    return footprint_capacity(footprint_halvings(RLIMIT_AS));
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
    TableCapacity capacity = capacity_within_limits();
    int fd = handover_create_table(sizeof(Table), &capacity, host.reserve_table, &session->table);
    if (fd < 0)
        return fd;

    /* A child of a bare clone() has run no fork handler. */
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    FETCH_ADD(seed, (uint64_t)now.tv_sec << 32 ^ (uint64_t)now.tv_nsec);

    recorder_init(session->table, &capacity, &last_control);
    handover_note_sockets(&host.daemon, session->table);
    stack_add_program(session->table);
    live_init(&session->live, live_levels, &sampling_filter);
    offer(session, fd);
    return DONE;
}

static int open_in_child(Session *session)
{
    if (!host.follow_forks || !confinement_enter())
        return -EPERM;

    int status = open_session(session);
    confinement_leave();
    return status;
}

static int start(void)
{
    if (confinement_has_filter() || confinement_is_inherited() || !host_inspect(&host))
        return -EPERM;
    last_control = host.control;
    confinement_init();
    live_levels = levels_within_limits();

    size_t size = session_size(live_levels);
    Session *session =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (session == MAP_FAILED)
        return -errno;
    if (madvise(session, size, MADV_WIPEONFORK) < 0) {
        munmap(session, size);
        return -ENOSYS;
    }
    madvise(session, size, MADV_NOHUGEPAGE);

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
    if (claim(&session->status)) {
        sampling_in_child();
        STORE(session->status, open_in_child(session));
    }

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

static void wait_a_moment(void)
{
    int saved_errno = errno;

    if (confinement_enter()) {
        syscall(SYS_nanosleep, (long[]){ 0, 50000 }, NULL);
        confinement_leave();
    }
    errno = saved_errno;
}

Table *session_enter(Session *session)
{
    if (!host.reconnect)
        return session->table;

    for (uint32_t writers = LOAD(session->gate);;) {
        if (writers == GATE_MOVING) {
            wait_a_moment();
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

static void fit_table(Session *session)
{
    Table *table = session_enter(session);
    TableCapacity before = recorder_get_capacity(), wanted = capacity_within_limits();

    recorder_shrink(table, &wanted);

    TableCapacity after = recorder_get_capacity();
    footprint_trim_table(table, sizeof(Table), &before, &after);
    session_leave(session);
}

/* A fork by another thread must not find a level counted that is no longer mapped. */
static void fit_live(Session *session, unsigned levels)
{
    footprint_trim(session, session_size(EXCHANGE(live_levels, levels)), session_size(levels));
}

/* The host has just made the system call that reads limits, and its allocator needs the one that unmaps. */
void session_fit_limits(void)
{
    Session *session = LOAD(current);
    int saved_errno = errno;

    if (!session || confinement_has_filter() || EXCHANGE(is_fitting, true))
        return;

    int status = LOAD(session->status);
    if (status == DONE) {
        fit_table(session);
        fit_live(session, live_shrink(&session->live, levels_within_limits()));
    } else if (status < 0 && levels_within_limits() < live_levels) {
        fit_live(session, levels_within_limits());
    }
    STORE(is_fitting, false);
    errno = saved_errno;
}

/* The old memfd was closed long ago, so a new daemon gets a copy, which takes the old one's address. Returns
 * its descriptor. */
static int move_table(Session *session)
{
    TableCapacity capacity = recorder_get_capacity();
    Table *copy;
    int fd = handover_create_table(sizeof(Table), &capacity, host.reserve_table, &copy);
    if (fd < 0)
        return fd;

    recorder_copy(copy, session->table);
    if (!footprint_move_table(copy, session->table, &capacity)) {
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

void session_reconnect_if_due(Session *session)
{
    struct timespec now;

    if (!host.reconnect || clock_gettime(CLOCK_MONOTONIC_COARSE, &now) < 0)
        return;

    int64_t last = LOAD(session->checked_second);
    if (last == now.tv_sec || !COMPARE_EXCHANGE(session->checked_second, last, now.tv_sec) ||
        !confinement_enter())
        return;

    uint64_t daemon = handover_identify_daemon(&host.daemon);
    if (daemon != 0 && daemon != session->daemon)
        reconnect(session);
    confinement_leave();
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

/* Where the host's calls do not reach the agent, as when a plugin has brought it in, there is nothing to
 * sample and no filter would be noticed. */
static void in_child(void)
{
    int saved_errno = errno;
    bool was_busy = this_thread.busy;

    confinement_in_child();
    sampling_in_child();
    is_fitting = false;
    this_thread.busy = true;
    if (is_hooked && claim(&current->status))
        STORE(current->status, open_in_child(current));
    this_thread.busy = was_busy;
    errno = saved_errno;
}

__attribute__((constructor)) static void on_load(void)
{
    int saved_errno = errno;

    next_ensure();
    this_thread.busy = true;
    if (claim(&start_status))
        STORE(start_status, start());
    is_hooked = next_is_before_libc();
    if (current)
        pthread_atfork(before_fork, in_parent, in_child);
    this_thread.busy = false;
    errno = saved_errno;
}
