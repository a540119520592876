/* Threads' stacks, which the C library maps by itself. The creator's stack is the site, and the new thread
 * says where the memory is: the creator may no longer read the thread's ID, which that thread may have freed.
 */
#include <errno.h>
#include <unistd.h>

#include "agent/native/fast-state.h"
#include "agent/native/mappings/ranges.h"
#include "agent/native/session.h"
#include "agent/native/system.h"

enum {
    /* Threads that have been created and have not yet run. Any more are not followed. */
    MAX_STARTS = 1024
};

typedef void *ThreadFunction(void *argument);

/* Not from malloc(), since the first free() in a thread would give it an arena. */
typedef struct Start {
    ThreadFunction *run; /* NULL while it is free */
    void *argument;
    size_t stack_bytes;
    uint32_t site;
    uint32_t generation; /* of the table that has the site */
} Start;

static Start starts[MAX_STARTS];

/* Returns 0 if the host supplies the stack, which then counts as what it was allocated as. */
static size_t stack_bytes_of(const pthread_attr_t *attributes)
{
    pthread_attr_t defaults;
    size_t bytes = 0;
    void *address;

    if (!attributes) {
        pthread_attr_init(&defaults);
        attributes = &defaults;
    }
    if (pthread_attr_getstack(attributes, &address, &bytes) == 0 && (uintptr_t)address + bytes != 0)
        return 0;
    pthread_attr_getstacksize(attributes, &bytes);
    return bytes;
}

static Start *claim_start(ThreadFunction *run)
{
    for (Start *start = starts; start < starts + MAX_STARTS; start++) {
        ThreadFunction *none = NULL;

        if (!LOAD(start->run) && COMPARE_EXCHANGE(start->run, none, run))
            return start;
    }
    return NULL;
}

static Start *prepare(const pthread_attr_t *attributes, ThreadFunction *run, void *argument)
{
    Session *session = this_thread.busy || !run ? NULL : session_peek();
    size_t bytes = session && recorder_get_control(session->table).enabled ? stack_bytes_of(attributes) : 0;
    Start *start = bytes > 0 ? claim_start(run) : NULL;

    if (!start)
        return NULL;

    int saved_errno = errno;
    this_thread.busy = true;
    start->argument = argument;
    start->stack_bytes = bytes;
    start->site = stack_find_site(session_enter(session), session->modules, TABLE_MARK_MAPPED);
    start->generation = session->generation;
    session_leave(session);
    this_thread.busy = false;
    errno = saved_errno;
    return start;
}

/* A thread's descriptor lies in the last page of its stack. Returns the thread's argument. */
static NEVER_INLINE void *record(Start *start)
{
    Session *session = session_peek();
    uint64_t mask = (uint64_t)getpagesize() - 1, end = ((uintptr_t)pthread_self() | mask) + 1;
    Range range = {
        end - (start->stack_bytes & ~mask), end, RANGE_IS_STACK, start->site, TABLE_OBJECT_SCALE, 0
    };
    void *argument = start->argument;

    if (session) {
        Table *table = session_enter(session);

        if (start->site != RECORDER_FULL && start->generation == session->generation &&
            ranges_add(table, range))
            FETCH_ADD(table->header.samples, 1);
        else
            recorder_count_drop(table);
        session_leave(session);
    }
    STORE(start->run, NULL);
    return argument;
}

/* A frame of the agent's would hide all that the thread allocates above it. */
static ENDS_IN_JUMP void *start_thread(void *start)
{
    ThreadFunction *run = ((Start *)start)->run;

    TAIL_CALL return run(record(start));
}

int hook_pthread_create(pthread_t *ret, const pthread_attr_t *attributes, ThreadFunction *run, void *argument)
{
    Start *start = prepare(attributes, run, argument);
    int error = NEXT(pthread_create)(ret, attributes, start ? start_thread : run, start ? start : argument);

    if (start && error != 0)
        STORE(start->run, NULL);
    return error;
}

EXPORT_HOOK(PthreadCreate, pthread_create)
