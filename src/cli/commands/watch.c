/* memmon watch: a line a second about one process, for as long as it lives. */

#include <errno.h>
#include <math.h>

#include "base/clock.h"
#include "base/log.h"
#include "cli/jvm/collection.h"
#include "cli/jvm/heap-columns.h"
#include "cli/output/output.h"

#define PERIOD_SECONDS 1.0

/* Start times are rounded to 10 ms, and their conversion to Unix time may move that last digit. */
#define SAME_START_SECONDS 0.015

/* With its default settings the daemon may take this long to notice that a process has gone. */
#define NOTICE_SECONDS 6.0

typedef struct Sighting {
    double start_time; /* Unix time, on the daemon's clock */
    double age_seconds;
    double seen_at; /* on our own clock */
} Sighting;

typedef struct Watch {
    Client *client;
    const Writer *writer;
    pid_t pid;
    int count; /* 0 for no end */
    bool collects;
    double timeout_seconds;

    bool has_seen;
    Sighting sighting;
    size_t heading_columns; /* 0 before the first line */
} Watch;

static const Column collection_columns[] = {
    { "collection.consumption_bytes", "heap after GC", COLUMN_BYTES },
    { "collection.freed_bytes", "freed", COLUMN_BYTES },
    { "collection.committed_bytes", "committed", COLUMN_BYTES },
    { "collection.limit_bytes", "heap limit", COLUMN_BYTES },
    { "collection.seconds", "pause", COLUMN_DURATION },
};

static Sighting sighting_of(const cJSON *process)
{
    double start = member_number(process, "start_time_seconds");
    double time = member_number(process, "time");

    return (Sighting){ .start_time = start, .age_seconds = time - start, .seen_at = clock_since_boot() };
}

/* Setting the daemon's clock moves a start time too, but it makes no process younger. */
static bool pid_was_reused(Sighting before, Sighting now)
{
    bool moved = fabs(now.start_time - before.start_time) > SAME_START_SECONDS;
    bool born_since = now.age_seconds < now.seen_at - before.seen_at + NOTICE_SECONDS;

    return moved && (born_since || now.age_seconds < before.age_seconds);
}

/* Sleeps until the next beat, so that slow replies cause no drift, and a pause no burst of lines. */
static void wait_for_beat(double first_beat)
{
    double wait = PERIOD_SECONDS - fmod(clock_since_boot() - first_beat, PERIOD_SECONDS);
    struct timespec rest = { .tv_sec = (time_t)wait, .tv_nsec = (long)(fmod(wait, 1) * 1e9) };

    while (nanosleep(&rest, &rest) < 0 && errno == EINTR)
        continue;
}

static void choose_columns(Columns *columns, const Watch *watch, bool has_heap)
{
    static const FieldId brief[] = { FIELD_AVERAGE, FIELD_PADDED, FIELD_PEAK, FIELD_DEMAND };

    columns_add(columns, "time");
    if (watch->writer->abridged) {
        columns_add_field(columns, FIELD_CONSUMPTION);
    } else {
        /* CSV has one header, and a JVM's heap may appear later. */
        columns_add_all(columns, SUBJECT_PROCESS);
        jvm_add_heap_columns(columns);
    }

    if (watch->collects) {
        columns_add_each(columns, collection_columns, ARRAY_SIZE(collection_columns));
    } else if (watch->writer->abridged) {
        for (size_t i = 0; i < ARRAY_SIZE(brief); i++)
            columns_add_field(columns, brief[i]);
        if (has_heap)
            jvm_add_brief_heap_columns(columns);
    }
}

/* A table gets a new heading when its columns change. */
static int print_line(Watch *watch, cJSON *process, Error *error)
{
    CLEANUP(buffer_done) Buffer text = { 0 };
    Columns columns = { 0 };

    int r = jvm_expose_heap(process);
    if (r < 0)
        return error_set(error, r, "out of memory");
    choose_columns(&columns, watch, r > 0);
    watch->writer->write_next(&text, &columns, process, columns.count != watch->heading_columns);
    watch->heading_columns = columns.count;
    return output_flush(&text, error);
}

/* Returns -ESRCH once the process has exited, with `error` saying so. */
static int look(Watch *watch, cJSON **ret, Error *error)
{
    CLEANUP(cJSON_Deletep) cJSON *process = NULL;

    int r = (watch->has_seen ? client_get_process : client_await_process)(watch->client, watch->pid, &process,
                                                                          error);
    if (r == -ENOENT && watch->has_seen)
        return error_set(error, -ESRCH, "process %d has exited", watch->pid);
    if (r < 0)
        return r;

    Sighting sighting = sighting_of(process);
    if (watch->has_seen && pid_was_reused(watch->sighting, sighting))
        return error_set(error, -ESRCH, "process %d has exited, and its PID was reused", watch->pid);
    watch->has_seen = true;
    watch->sighting = sighting;
    if (ret)
        *ret = TAKE_POINTER(process);
    return 0;
}

/* Looks first, so as not to pause another JVM that has taken the PID. Looks after a failure too, since an
 * exit would explain it. */
static int collect_and_look(Watch *watch, cJSON **ret, Error *error)
{
    CLEANUP(cJSON_Deletep) cJSON *collection = NULL, *process = NULL;

    int r = look(watch, NULL, error);
    if (r < 0)
        return r;
    int collected = collection_force(watch->client, watch->pid, watch->timeout_seconds, &collection, error);
    if ((r = look(watch, &process, error)) < 0)
        return r;
    if (collected < 0)
        return collected;

    if (!cJSON_AddItemToObject(process, "collection", collection))
        return error_set(error, -ENOMEM, "out of memory");
    collection = NULL;
    *ret = TAKE_POINTER(process);
    return 0;
}

static int follow(Watch *watch, Error *error)
{
    double first_beat = clock_since_boot();

    for (int left = watch->count;;) {
        CLEANUP(cJSON_Deletep) cJSON *process = NULL;

        int r = (watch->collects ? collect_and_look : look)(watch, &process, error);
        if (r == -ESRCH) {
            log_info("%s", error->message);
            return 0;
        }
        if (r >= 0)
            r = print_line(watch, process, error);
        if (r < 0 || (left > 0 && --left == 0))
            return r;
        wait_for_beat(first_beat);
    }
}

static int run(const Invocation *invocation, Error *error)
{
    Watch watch = {
        .client = invocation->client,
        .writer = invocation->writer,
        .collects = invocation_option(invocation, "collect"),
    };

    if (!watch.collects && invocation_option(invocation, "timeout"))
        return error_set(error, -EINVAL, "--timeout needs --collect");
    int r = invocation_pid(invocation, &watch.pid, error);
    if (r >= 0)
        r = invocation_count(invocation, "count", &watch.count, error);
    if (r >= 0)
        r = collection_parse_timeout(invocation, &watch.timeout_seconds, error);
    return r < 0 ? r : follow(&watch, error);
}

const Command watch_command = {
    .name = "watch",
    .operands = "PID",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Print a line a second about one process, until it exits",
    .example = "memmon watch --count 60 --output csv 1 >minute.csv",
    .prints_data = true,
    .asks_daemon = true,
    .options = {
        { "count", "N", "stop after N lines" },
        { "collect", NULL, "force a JVM's garbage collection before each line; for debugging" },
        COLLECTION_TIMEOUT_OPTION,
    },
    .run = run,
};
