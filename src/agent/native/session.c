#include "agent/native/session.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "agent/common/footprint.h"
#include "agent/native/confinement.h"
#include "agent/native/fast-state.h"
#include "agent/native/heritage.h"
#include "agent/native/host.h"
#include "agent/native/unwind.h"

/* The steps of starting and of opening. A negative errno is final, unless memmon attaches. */
enum {
    NOT_YET = 0,
    UNDER_WAY,
    DONE,
};

/* A leak check samples finely, and so needs room for 4 million. */
enum {
    RUN_LIVE_LEVELS = 10
};

/* The gate counts writers, or else has this value. */
#define GATE_MOVING UINT32_MAX

/* In the pages after the Session, which a child keeps. */
typedef struct Samples {
    ModuleIndex modules;
    Live live; /* last, since its memory goes on */
} Samples;

static int start_status;
static Host host;
static Session *current;
static unsigned live_levels; /* that are mapped */
static unsigned bequeathing; /* threads that are in fork() */
static bool is_fitting;
static bool is_detached;

/* What a child inherits, beside the samples. */
static TableControl last_control;
static uint64_t seed;
static uint64_t daemon_stamp; /* by which a daemon that cannot be reached still knows the table */

static bool claim(int *status)
{
    int expected = NOT_YET;

    return LOAD(*status) == NOT_YET && COMPARE_EXCHANGE(*status, expected, UNDER_WAY);
}

static_assert((int)FOOTPRINT_MAX_HALVINGS < LIVE_LEVELS, "a level always remains");

static size_t session_size(unsigned levels)
{
    return (size_t)getpagesize() + offsetof(Samples, live) + live_size(levels);
}

/* Private memory counts against both limits, and the shared table against only one. */
static unsigned levels_within_limits(void)
{
    unsigned for_space = footprint_halvings(RLIMIT_AS), for_data = footprint_halvings(RLIMIT_DATA);
    unsigned halvings = for_space > for_data ? for_space : for_data;

    return host.is_under_run && halvings == 0 && !host.reserve_table ? RUN_LIVE_LEVELS
                                                                     : LIVE_LEVELS - halvings;
}

static TableCapacity capacity_within_limits(void)
{
    return footprint_capacity(footprint_halvings(RLIMIT_AS));
}

/* Returns the descriptor. */
static int offer(Session *session, int table_fd)
{
    uint64_t daemon = host.reconnect ? handover_identify_daemon(&host.daemon) : 0;

    if (handover_send(&host.daemon, table_fd, TABLE_GREETING) == 0)
        session->daemon = daemon;
    return table_fd;
}

static void init_table(Table *table, const TableCapacity *capacity)
{
    struct timespec now;

    /* A child of a bare clone() has run no fork handler. */
    clock_gettime(CLOCK_MONOTONIC, &now);
    FETCH_ADD(seed, (uint64_t)now.tv_sec << 32 ^ (uint64_t)now.tv_nsec);

    recorder_init(table, capacity, &last_control);
    recorder_keep_peaks(table);
    handover_note_sockets(&host.daemon, table);
    table->nodes[0].frame = daemon_stamp;
    table_annex(table)->family = session_seed();
    table_annex(table)->attach_unix_seconds = host.attach_unix_seconds;
}

/* Returns the table's descriptor. `parents` is the table that the samples refer to, or NULL to drop them. */
static int open_session(Session *session, Table *parents)
{
    TableCapacity capacity = parents ? recorder_get_capacity() : capacity_within_limits();
    Samples *samples = (Samples *)((char *)session + getpagesize());
    int fd = handover_create_table(sizeof(Table), &capacity, host.reserve_table, &session->table);
    if (fd < 0)
        return fd;

    session->modules = &samples->modules;
    session->live = &samples->live;
    init_table(session->table, &capacity);
    if (parents) {
        heritage_take(session->table, parents, session->live);
        return offer(session, fd);
    }
    if (samples->live.published)
        madvise(samples, session_size(live_levels) - (size_t)getpagesize(), MADV_DONTNEED);
    stack_add_program(session->table);
    live_init(session->live, live_levels, &sampling_filter);
    return offer(session, fd);
}

static int status_after(int fd)
{
    if (fd >= 0)
        handover_close(fd);
    return fd < 0 ? fd : DONE;
}

static int open_in_child(Session *session, Table *parents)
{
    if (!host.follow_forks || is_detached || !confinement_enter())
        return -EPERM;

    int status = status_after(open_session(session, parents));
    confinement_leave();
    return status;
}

/* The session that it makes is not open yet. */
static int prepare(void)
{
    last_control = host.control;
    confinement_init();
    live_levels = levels_within_limits();

    size_t size = session_size(live_levels);
    Session *session =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (session == MAP_FAILED)
        return -errno;
    madvise(session, size, MADV_NOHUGEPAGE);
    if (madvise(session, (size_t)getpagesize(), MADV_WIPEONFORK) < 0) {
        munmap(session, size);
        return -ENOSYS;
    }

    stack_init(host.program, host.folder);
    session->status = UNDER_WAY;
    STORE(current, session);
    return DONE;
}

static int start(void)
{
    if (confinement_has_filter() || confinement_is_inherited() || !host_inspect(&host))
        return -EPERM;

    int status = prepare();
    if (status == DONE)
        STORE(current->status, status_after(open_session(current, NULL)));
    return status;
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
        STORE(session->status, open_in_child(session, NULL));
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
        fit_live(session, live_shrink(session->live, levels_within_limits()));
    } else if (status < 0 && levels_within_limits() < live_levels) {
        fit_live(session, levels_within_limits());
    }
    STORE(is_fitting, false);
    errno = saved_errno;
}

static bool drop_sample(HeapSample *sample, void *context)
{
    (void)sample, (void)context;
    return false;
}

/* The old memfd was closed long ago, so a new daemon gets a copy, which takes the old one's address. After
 * detaching, it is empty instead. Returns its descriptor. */
static int move_table(Session *session)
{
    TableCapacity capacity = recorder_get_capacity();
    Table *copy;
    int fd = handover_create_table(sizeof(Table), &capacity, host.reserve_table, &copy);
    if (fd < 0)
        return fd;

    if (is_detached) {
        init_table(copy, &capacity);
        stack_add_program(copy);
        memset(session->modules, 0, sizeof *session->modules);
        live_sweep(session->live, drop_sample, NULL);
        session->generation++;
    } else {
        recorder_copy(copy, session->table);
        handover_note_sockets(&host.daemon, copy);
    }
    if (!footprint_move_table(copy, session->table, &capacity)) {
        handover_close(fd);
        return -ENOMEM;
    }
    return fd;
}

/* Returns the table's descriptor, or -EBUSY if a writer is in the way. */
static int reconnect(Session *session)
{
    sigset_t all, before;
    uint32_t nobody = 0;
    int fd = -EBUSY;

    /* A signal handler that freed a sample would wait at the gate for its own thread. */
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    if (COMPARE_EXCHANGE(session->gate, nobody, GATE_MOVING)) {
        fd = move_table(session);
        STORE(session->gate, 0);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return fd < 0 ? fd : offer(session, fd);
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
        status_after(reconnect(session));
    confinement_leave();
}

bool session_came_late(void)
{
    return host.attach_unix_seconds != 0;
}

bool session_is_under_run(void)
{
    return host.is_under_run;
}

int session_attach(const char *folder, uint64_t sample_bytes)
{
    if (claim(&start_status)) {
        host_inspect_running(&host);
        is_detached = true;
        STORE(start_status, prepare());
    }
    if (LOAD(start_status) != DONE)
        return start_status < 0 ? start_status : -EBUSY;
    if (!handover_choose_daemon("", folder, &host.daemon))
        return -ENAMETOOLONG;
    if (is_detached) {
        host.attach_unix_seconds = (uint64_t)time(NULL);
        last_control = (TableControl){ sample_bytes, TABLE_DEFAULT_GARBAGE, .enabled = true };
    }

    int fd = current->table ? reconnect(current) : open_session(current, NULL);
    if (fd >= 0) {
        is_detached = false;
        STORE(current->status, DONE);
    }
    return fd;
}

/* The samples stay until the next attaching, since other threads may be using them. */
void session_detach(void)
{
    TableCapacity capacity = recorder_get_capacity();

    is_detached = true;
    if (EXCHANGE(current->status, -ENOTCONN) == DONE)
        footprint_blank_table(current->table, &capacity);
}

/* A table is otherwise kept from children, which could write to it. */
static Table *bequeath(Session *session)
{
    TableCapacity capacity = recorder_get_capacity();
    TableAnnex *annex = table_annex(session->table);

    if (!host.follow_forks || (LOAD(session->live->count) == 0 && LOAD(annex->ranges) == 0) ||
        !confinement_enter())
        return NULL;
    __atomic_fetch_or(&annex->flags, ANNEX_HAS_FORKED, __ATOMIC_RELAXED);
    FETCH_ADD(bequeathing, 1);
    footprint_advise_table(session->table, &capacity, MADV_DOFORK);
    return session->table;
}

/* The child gets the present settings, and a seed that none of its siblings has. */
static void before_fork(void)
{
    Session *session = session_peek();
    int saved_errno = errno;
    TableControl control;

    session_read_control(&control);
    STORE(seed, session_seed());
    if (session)
        daemon_stamp = LOAD(session->table->nodes[0].frame);
    this_thread.bequest = session ? bequeath(session) : NULL;
    errno = saved_errno;
}

static void in_parent(void)
{
    TableCapacity capacity = recorder_get_capacity();
    int saved_errno = errno;

    /* Or else a thread that the parent starts next would share the child's seed. */
    STORE(seed, ~session_seed());
    if (this_thread.bequest) {
        if (FETCH_SUB(bequeathing, 1) == 1)
            footprint_advise_table(this_thread.bequest, &capacity, MADV_DONTFORK);
        confinement_leave();
    }
    errno = saved_errno;
}

/* Another thread's fork may have ended the bequest before this one began. */
static void in_child(void)
{
    TableCapacity capacity = recorder_get_capacity();
    const LiveFilter *filter = sampling_filter;
    int saved_errno = errno;
    bool was_busy = this_thread.busy;
    Table *parents = this_thread.bequest;

    confinement_in_child();
    unwind_in_child();
    sampling_in_child();
    is_fitting = false;
    bequeathing = 0;
    this_thread.busy = true;
    if (parents && !footprint_advise_table(parents, &capacity, MADV_DONTFORK))
        parents = NULL;
    if (claim(&current->status))
        STORE(current->status, open_in_child(current, parents));
    if (parents) {
        footprint_unmap_table(parents, &capacity);
        STORE(sampling_filter, filter);
    }
    this_thread.busy = was_busy;
    errno = saved_errno;
}

void session_follow_forks(void)
{
    if (current)
        pthread_atfork(before_fork, in_parent, in_child);
}
