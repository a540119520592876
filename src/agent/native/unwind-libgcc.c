/* The walk on other processors. backtrace() is libgcc's unwinder, which glibc loads
 * by itself, so the agent need not link it. */
#include "unwind-object.h"

#if !UNWIND_HAS_OWN_WALK

#include <execinfo.h>
#include <limits.h>

static bool has_libgcc;

void unwind_init(UnwindProbe *probe)
{
    void *frame;

    (void)probe;
    unwind_objects_init();
    /* The first call loads the library, which must not happen inside malloc. */
    has_libgcc = backtrace(&frame, 1) > 0;
}

__attribute__((noinline)) size_t unwind_stack(uintptr_t *return_addresses, size_t max, bool *ret_is_whole)
{
    int count = has_libgcc ? backtrace((void **)return_addresses, max < INT_MAX ? (int)max : INT_MAX) : 0;

    /* It does not say why it has stopped. */
    *ret_is_whole = count > 1 && (size_t)count < max;
    if (count <= 1)
        return 0;

    /* The first is in this function. */
    memmove(return_addresses, return_addresses + 1, (size_t)(count - 1) * sizeof *return_addresses);
    return (size_t)count - 1;
}

#endif
