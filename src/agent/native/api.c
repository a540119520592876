/* The functions of memmon.h. */
#pragma GCC visibility push(default)
#include "agent/native/memmon.h"
#pragma GCC visibility pop

#include <errno.h>
#include <string.h>

#include "agent/native/sampling.h"
#include "agent/native/session.h"

static_assert(MEMMON_DEFAULT_SAMPLE_BYTES == TABLE_DEFAULT_SAMPLE_BYTES, "the defaults agree");
static_assert(MEMMON_DEFAULT_GARBAGE == TABLE_DEFAULT_GARBAGE, "the defaults agree");

/* The caller may be a constructor that runs before the agent's. */
static int get_session(Session **ret_session)
{
    int saved_errno = errno;
    bool was_busy = this_thread.busy;

    next_ensure();
    this_thread.busy = true;
    session_start();

    int result = session_get(ret_session);
    if (result == 0)
        session_reconnect_if_due(*ret_session);
    this_thread.busy = was_busy;
    errno = saved_errno;
    return result;
}

/* With NULL, switches sampling off and keeps the rest. */
static int set_control(const TableControl *wanted)
{
    Session *session;
    int result = get_session(&session);
    if (result < 0)
        return result;

    Table *table = session_enter(session);
    TableControl off = recorder_get_control(table);

    off.enabled = false;
    recorder_set_control(table, wanted ? wanted : &off);
    session_leave(session);
    sampling_rearm();
    return 0;
}

int memmon_enable_sampling(uint64_t sample_bytes, uint32_t garbage)
{
    if (sample_bytes > TABLE_MAX_SAMPLE_BYTES || garbage > TABLE_MAX_GARBAGE)
        return -EINVAL;
    return set_control(&(TableControl){ .sample_bytes = sample_bytes, .garbage = garbage, .enabled = true });
}

int memmon_disable_sampling(void)
{
    return set_control(NULL);
}

static uint64_t whole_objects(uint64_t parts)
{
    return (parts + TABLE_OBJECT_SCALE / 2) / TABLE_OBJECT_SCALE;
}

/* Deaths are read before births, so that what is live is never negative. */
static void read_counts(const TableHeader *header, struct memmon_statistics *statistics)
{
    TableCounts sum = { 0 };

    for (size_t i = 0; i < TABLE_SIZE_CLASSES; i++) {
        sum.dead_bytes += LOAD(header->size_classes[i].dead_bytes);
        sum.dead_objects += LOAD(header->size_classes[i].dead_objects);
        sum.born_bytes += LOAD(header->size_classes[i].born_bytes);
        sum.born_objects += LOAD(header->size_classes[i].born_objects);
    }
    statistics->freed_samples = LOAD(header->deaths);
    statistics->samples = LOAD(header->samples);
    statistics->dropped_samples = LOAD(header->dropped_samples);
    statistics->allocated_bytes = sum.born_bytes;
    statistics->allocated_objects = whole_objects(sum.born_objects);
    statistics->live_bytes = sum.born_bytes - sum.dead_bytes;
    statistics->live_objects = whole_objects(sum.born_objects - sum.dead_objects);
}

int memmon_read_statistics(struct memmon_statistics *statistics, size_t size)
{
    struct memmon_statistics known = { 0 };
    Session *session = session_peek();
    TableControl control;

    if (!statistics)
        return -EINVAL;
    if (session)
        read_counts(&session->table->header, &known);
    if (session_read_control(&control) && control.enabled) {
        known.enabled = true;
        known.sample_bytes = control.sample_bytes;
        known.garbage = control.garbage;
    }
    memset(statistics, 0, size);
    memcpy(statistics, &known, size < sizeof(known) ? size : sizeof(known));
    return 0;
}

int memmon_report_pool(const char *name, uint64_t used_bytes, uint64_t limit_bytes)
{
    Session *session;
    int result = get_session(&session);
    if (result < 0)
        return result;

    result = recorder_report_pool(session_enter(session), name, used_bytes, limit_bytes);
    session_leave(session);
    return result;
}
