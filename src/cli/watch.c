/* memmon watch: a line a second about one process, for as long as it lives. */

#include <errno.h>
#include <math.h>

#include "base/clock.h"
#include "base/log.h"
#include "cli/command.h"
#include "cli/output.h"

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

static Sighting sighting_of(const cJSON *process)
{
    double start = cJSON_GetNumberValue(cJSON_GetObjectItemCaseSensitive(process, "start_time_seconds"));
    double time = cJSON_GetNumberValue(cJSON_GetObjectItemCaseSensitive(process, "time"));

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

static void choose_columns(Columns *columns, const Writer *writer)
{
    static const FieldId brief[] = {
        FIELD_CONSUMPTION, FIELD_AVERAGE, FIELD_PADDED, FIELD_PEAK, FIELD_DEMAND,
    };

    columns_add(columns, "time");
    if (!writer->abridged) {
        columns_add_all(columns, SUBJECT_PROCESS);
        return;
    }
    for (size_t i = 0; i < ARRAY_SIZE(brief); i++)
        columns_add_field(columns, brief[i]);
}

/* A count of 0 means no end. */
static int watch(const Invocation *invocation, pid_t pid, int count, Error *error)
{
    CLEANUP(buffer_done) Buffer text = { 0 };
    double first_beat = clock_since_boot();
    Sighting previous = { 0 };
    Columns columns = { 0 };

    choose_columns(&columns, invocation->writer);
    for (bool first = true;; first = false) {
        CLEANUP(cJSON_Deletep) cJSON *process = NULL;

        int r = (first ? client_await_process : client_get_process)(invocation->client, pid, &process, error);
        if (r == -ENOENT && !first) {
            log_info("process %d has exited", pid);
            return 0;
        }
        if (r < 0)
            return r;

        Sighting sighting = sighting_of(process);
        if (!first && pid_was_reused(previous, sighting)) {
            log_info("process %d has exited, and its PID was reused", pid);
            return 0;
        }
        previous = sighting;

        invocation->writer->write_next(&text, &columns, process, first);
        r = output_flush(&text, error);
        if (r < 0 || (count > 0 && --count == 0))
            return r;
        wait_for_beat(first_beat);
    }
}

static int run(const Invocation *invocation, Error *error)
{
    pid_t pid;
    int count;

    int r = invocation_pid(invocation, &pid, error);
    if (r >= 0)
        r = invocation_count(invocation, "count", &count, error);
    return r < 0 ? r : watch(invocation, pid, count, error);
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
    },
    .run = run,
};
