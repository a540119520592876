#include "agent/native/ending.h"

#include <dlfcn.h>
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/native/confinement.h"
#include "agent/native/fast-state.h"
#include "agent/native/mappings/ranges.h"
#include "agent/native/session.h"

enum {
    PAGES_PER_CALL = 1024
};

static bool (*runtime_is_ending)(void);
static bool has_failed;

static uint64_t count_resident(uint64_t start, uint64_t end)
{
    uint64_t page_bytes = (uint64_t)getpagesize(), pages = 0;
    unsigned char states[PAGES_PER_CALL];

    for (; start < end; start += PAGES_PER_CALL * page_bytes) {
        size_t count =
            (end - start) / page_bytes < PAGES_PER_CALL ? (end - start) / page_bytes : PAGES_PER_CALL;

        /* NOLINTNEXTLINE(performance-no-int-to-ptr): the table holds addresses as numbers */
        if (mincore((void *)(uintptr_t)start, count * page_bytes, states) < 0)
            continue;
        for (size_t i = 0; i < count; i++)
            pages += states[i] & 1;
    }
    return pages * page_bytes;
}

/* The daemon weighs mappings only when it polls. Stacks are left out, since the C library keeps those of
 * threads that have ended. */
static void weigh_mappings(void)
{
    Session *session = session_peek();
    Range range;

    if (!session || LOAD(table_annex(session->table)->flags) & ANNEX_HAS_ENDED || !confinement_enter())
        return;

    int saved_errno = errno;
    Table *table = session_enter(session);
    for (uint32_t i = 0; ranges_read(table, i, &range); i++)
        if (range.end != 0 && range.kind == 0 && range.notes == 0)
            ranges_note_resident(table, i, count_resident(range.start, range.end));
    __atomic_fetch_or(&table_annex(table)->flags, ANNEX_HAS_ENDED, __ATOMIC_RELEASE);
    session_leave(session);
    confinement_leave();
    errno = saved_errno;
}

void ending_follow_runtime(bool (*is_shutting_down)(void))
{
    STORE(runtime_is_ending, is_shutting_down);
}

void ending_note_failure(void)
{
    STORE(has_failed, true);
}

bool ending_is_under_way(void)
{
    bool (*is_ending)(void) = LOAD(runtime_is_ending);

    if (likely(!is_ending) || !(session_is_under_run() || LOAD(has_failed)) || !is_ending())
        return false;
    if (session_is_under_run())
        weigh_mappings();
    return true;
}

/* libstdc++ sets 71 KiB aside for exceptions, and has this function for leak checkers. */
static void free_exception_reserve(void)
{
    this_thread.busy = true;
    void (*free_reserve)(void) = dlsym(RTLD_DEFAULT, "_ZN9__gnu_cxx9__freeresEv");
    this_thread.busy = false;

    if (free_reserve)
        free_reserve();
}

__attribute__((destructor)) static void on_exit_of_host(void)
{
    if (!session_peek() || !session_is_under_run() || this_thread.busy)
        return;
    free_exception_reserve();
    weigh_mappings();
}
