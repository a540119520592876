#include "agent/native/sampling.h"

#include <errno.h>

#include "agent/native/ending.h"
#include "agent/native/stack.h"

/* A thread looks at the control word after allocating this much at most. */
enum {
    RECHECK_BYTES_WHILE_OFF = 64 << 10,
    RECHECK_BYTES_WHILE_ON = 1 << 20,
    RECHECK_BYTES_FOR_COMPANION = 1 << 10,
};

static const SamplingCompanion *companion;

void sampling_accompany(const SamplingCompanion *follower)
{
    STORE(companion, follower);
}

static uint64_t draw_distance(uint64_t mean)
{
    if (this_thread.random == 0)
        this_thread.random = session_seed();
    return sampler_distance(&this_thread.random, mean);
}

static void set_distance(uint64_t distance)
{
    const SamplingCompanion *follower = LOAD(companion);
    size_t max = this_thread.sampling && follower && follower->is_eager() ? RECHECK_BYTES_FOR_COMPANION
                                                                          : RECHECK_BYTES_WHILE_ON;

    /* An outer call must see a change; see sampling_begin(). */
    if (max == this_thread.countdown)
        max--;
    this_thread.countdown = distance < max ? distance : max;
    this_thread.beyond = distance - this_thread.countdown;
}

/* Sets the countdown anew, and says whether the allocation that ended it is a sample. */
static bool advance(const TableControl *control, size_t size)
{
    uint64_t distance = this_thread.countdown + this_thread.beyond;
    bool stale = !this_thread.sampling || this_thread.mean != control->sample_bytes;

    this_thread.sampling = control->enabled;
    this_thread.mean = control->sample_bytes;
    if (!control->enabled) {
        set_distance(RECHECK_BYTES_WHILE_OFF);
        return false;
    }

    if (stale)
        distance = draw_distance(this_thread.mean);
    set_distance(size >= distance ? draw_distance(this_thread.mean) : distance - size);
    return size >= distance;
}

static void record(Session *session, const void *pointer, size_t size, bool is_python)
{
    uintptr_t address = (uintptr_t)pointer;
    HeapSample sample;

    /* When everything is sampled, the countdown stays at 0 and cannot tell of a nested call. */
    if (pointer == this_thread.latest && live_has(session->live, address))
        return;
    this_thread.latest = pointer;

    Table *table = session_enter(session);

    /* The address was freed by a way that the agent does not see. */
    if (sampling_may_have(pointer) && live_remove(session->live, address, &sample))
        recorder_count_death(table, &sample);

    sample = (HeapSample){ .weight = sampler_weight(size, this_thread.mean),
                           .site = stack_find_site(table, session->modules, is_python ? STACK_OF_OBJECT : 0),
                           .size_class = table_size_class(size),
                           .is_python = is_python };

    /* With no room for its stack, a leak must still show in the totals. */
    bool stack_dropped = sample.site == RECORDER_FULL;
    if (stack_dropped)
        sample.site = RECORDER_FRAMELESS_SITE;

    bool added = live_add(session->live, address, &sample);
    if (added)
        recorder_count_birth(table, &sample);
    if (!added)
        recorder_count_loss(table);
    else if (stack_dropped)
        recorder_count_drop(table);
    session_leave(session);
}

/* Only an allocation that ends the countdown is seen to fail, as each of 1 MiB or more does. A size that no
 * machine has is a mistake or a probe, and says nothing of limits. */
static void note_failure(Session *session, size_t size)
{
    if (size == 0 || (uint64_t)size >> 46 != 0 || size > PTRDIFF_MAX)
        return;
    ending_note_failure();
    FETCH_ADD(session_enter(session)->sites[0].notes, 1);
    session_leave(session);
}

static void consider(const void *pointer, size_t size, bool is_python)
{
    const SamplingCompanion *follower = LOAD(companion);
    Session *session = session_peek();
    TableControl control;

    if (!session || !session_read_control(&control)) {
        this_thread.countdown = RECHECK_BYTES_WHILE_ON;
        return;
    }
    if (control.enabled && follower)
        follower->keep_up(session);
    if (advance(&control, size) && pointer && !ending_is_under_way())
        record(session, pointer, size, is_python);
    if (!pointer)
        note_failure(session, size);
    session_reconnect_if_due(session);
}

static ALWAYS_INLINE void *end_countdown(void *pointer, size_t size, bool is_python)
{
    this_thread.countdown += size;
    if (this_thread.busy || !next.resolved)
        return pointer;

    int saved_errno = errno;
    this_thread.busy = true;
    if (session_start())
        consider(pointer, size, is_python);
    this_thread.busy = false;
    errno = saved_errno;
    return pointer;
}

void *sampling_countdown_ended(void *pointer, size_t size)
{
    return end_countdown(pointer, size, false);
}

void *sampling_python_countdown_ended(void *pointer, size_t size)
{
    return end_countdown(pointer, size, true);
}

uint32_t sampling_weigh_mapping(uint64_t bytes)
{
    TableControl control;

    if (!session_read_control(&control) || !control.enabled || draw_distance(control.sample_bytes) > bytes)
        return 0;
    return (uint32_t)sampler_weight(bytes, control.sample_bytes).objects;
}

bool sampling_detach(const void *pointer, HeapSample *ret_sample)
{
    next_ensure();

    Session *session = session_peek();
    return session && live_remove(session->live, (uintptr_t)pointer, ret_sample);
}

void sampling_settle(const void *pointer, const HeapSample *sample, bool survived)
{
    Session *session = session_peek();

    if (!session || (survived && live_add(session->live, (uintptr_t)pointer, sample)) ||
        ending_is_under_way())
        return;

    Table *table = session_enter(session);
    recorder_count_death(table, sample);
    if (pointer != this_thread.latest)
        recorder_count_late_death(table, sample);
    session_leave(session);
}

void sampling_free_slowly(const void *pointer)
{
    HeapSample sample;

    if (sampling_detach(pointer, &sample))
        sampling_settle(pointer, &sample, false);
}
