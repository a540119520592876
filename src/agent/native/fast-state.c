#include "agent/native/fast-state.h"

static const struct {
    LiveFilter filter;
    LiveCell cell;
} has_all = { .cell = LIVE_CELL_SHARED }, has_none = { .cell = LIVE_FIRST_CELL };

THREAD_LOCAL ThreadState this_thread;
const LiveFilter *sampling_filter = &has_all.filter;

void sampling_open_fast_frees(void)
{
    const LiveFilter *expected = &has_all.filter;

    COMPARE_EXCHANGE(sampling_filter, expected, &has_none.filter);
}

void sampling_rearm(void)
{
    this_thread.countdown = 0;
    this_thread.sampling = false;
}

/* With the parent's countdown, every worker would sample the same allocations, and a merged profile would be
 * no better than one. */
void sampling_in_child(void)
{
    sampling_rearm();
    this_thread.random = 0;
    STORE(sampling_filter, &has_none.filter);
}
