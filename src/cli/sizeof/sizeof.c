/* memmon sizeof: what one more object costs, from a process's memory before and after it makes many. */

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>

#include "base/log.h"
#include "cli/jvm/collection.h"
#include "cli/output/output.h"
#include "cli/sizeof/gauge.h"
#include "cli/sizeof/maker.h"

enum {
    MAX_ATTEMPTS = 4,
    DEFAULT_ALIGNMENT = 8,
    MAX_ALIGNMENT = 65536,
};

typedef struct Trial {
    char *const *words;
    int alignment;
    int count;
    int attempts;
    Sizing sizing;  /* of the latest attempt, like the next */
    bool collected; /* the JVM collected of its own accord, so its consumption followed the collector */
} Trial;

static const Columns columns = {
    .items = {
        { "pid", "PID", COLUMN_NUMBER },
        { "bytes_per_object", "per object", COLUMN_BYTES },
        { "error_bytes", "error", COLUMN_BYTES },
        { "rounded_bytes", "rounded", COLUMN_BYTES },
        { "alignment_bytes", "alignment", COLUMN_BYTES },
        { "count", "count", COLUMN_NUMBER },
        { "attempts", "attempts", COLUMN_NUMBER },
        { "before_bytes", "before", COLUMN_BYTES },
        { "after_bytes", "after", COLUMN_BYTES },
        { "method", "method", COLUMN_TEXT },
    },
    .count = 10,
};

static int attempt(const Gauge *gauge, Trial *trial, Error *error)
{
    double collections_before = NAN, collections_after = NAN;
    Level before, after;
    int r;

    if ((r = gauge_count_collections(gauge, &collections_before, error)) < 0 ||
        (r = gauge_read(gauge, &before, error)) < 0 ||
        (r = maker_run(trial->words, trial->count, error)) < 0 ||
        (r = gauge_read(gauge, &after, error)) < 0 ||
        (r = gauge_count_collections(gauge, &collections_after, error)) < 0)
        return r;

    if (!level_is_settled(&before) || !level_is_settled(&after))
        log_warning("the memory of process %d did not settle, which widens the error", gauge->pid);
    trial->attempts++;
    trial->sizing = sizing_compare(&before, &after, trial->count);
    trial->collected = collections_after > collections_before;
    return 0;
}

static int ask_for_more(const Trial *trial, Error *error)
{
    const Sizing *sizing = &trial->sizing;

    return error_set(error, -ERANGE,
                     "with a count of %d memory changed by %s, which is lost in noise of %s; "
                     "try a larger count, such as --count %d",
                     trial->count, format_size(sizing->after_bytes - sizing->before_bytes).text,
                     format_size(sizing->noise_bytes).text, sizing_larger_count(sizing, trial->count));
}

static int measure(const Gauge *gauge, Trial *trial, Error *error)
{
    const Sizing *sizing = &trial->sizing;

    for (;;) {
        char cause[80] = "a garbage collection spoiled the reading";

        int r = attempt(gauge, trial, error);
        if (r < 0)
            return r;
        if (!trial->collected) {
            if (sizing->verdict != SIZING_FELL)
                return sizing->verdict == SIZING_MEASURED ? 0 : ask_for_more(trial, error);
            snprintf(cause, sizeof cause, "memory fell by %s",
                     format_size(sizing->before_bytes - sizing->after_bytes).text);
        }
        if (trial->attempts == MAX_ATTEMPTS)
            return error_set(error, -EAGAIN, "%s; giving up after %d attempts", cause, MAX_ATTEMPTS);

        /* A command without {} makes as many as it did, whatever we divide by. */
        if (maker_takes_count(trial->words)) {
            trial->count = sizing_smaller_count(trial->count);
            log_warning("%s; trying again with a count of %d", cause, trial->count);
        } else {
            log_warning("%s; trying again with the same count, since the command has no {}", cause);
        }
    }
}

static void write_summary(Buffer *text, const Gauge *gauge, const Trial *trial)
{
    const Sizing *sizing = &trial->sizing;

    /* The error is rounded up, so that it never reads as none. */
    buffer_printf(text, "per object  %.2f bytes, give or take %.2f\n", sizing->bytes_per_object,
                  ceil(sizing->error_bytes * 100) / 100);
    buffer_printf(text, "rounded     %.0f bytes, at an alignment of %d\n",
                  sizing_round(sizing->bytes_per_object, trial->alignment), trial->alignment);
    buffer_printf(text, "count       %d\nattempts    %d\n", trial->count, trial->attempts);
    buffer_printf(text, "method      %s, from %s to %s\n",
                  gauge->source == GAUGE_COLLECTION ? "the heap after collection"
                                                    : "the process's consumption",
                  format_size(sizing->before_bytes).text, format_size(sizing->after_bytes).text);
}

static int write_data(Buffer *text, const Writer *writer, const Gauge *gauge, const Trial *trial)
{
    const Sizing *sizing = &trial->sizing;
    CLEANUP(cJSON_Deletep) cJSON *row = cJSON_CreateObject();

    if (!cJSON_AddNumberToObject(row, "pid", gauge->pid) ||
        !cJSON_AddNumberToObject(row, "bytes_per_object", sizing->bytes_per_object) ||
        !cJSON_AddNumberToObject(row, "error_bytes", sizing->error_bytes) ||
        !cJSON_AddNumberToObject(row, "rounded_bytes",
                                 sizing_round(sizing->bytes_per_object, trial->alignment)) ||
        !cJSON_AddNumberToObject(row, "alignment_bytes", trial->alignment) ||
        !cJSON_AddNumberToObject(row, "count", trial->count) ||
        !cJSON_AddNumberToObject(row, "attempts", trial->attempts) ||
        !cJSON_AddNumberToObject(row, "before_bytes", sizing->before_bytes) ||
        !cJSON_AddNumberToObject(row, "after_bytes", sizing->after_bytes) ||
        !cJSON_AddStringToObject(row, "method",
                                 gauge->source == GAUGE_COLLECTION ? "collection" : "consumption"))
        return -ENOMEM;
    writer->write_one(text, &columns, row);
    return 0;
}

static int parse_options(const Invocation *invocation, Gauge *gauge, Trial *trial, Error *error)
{
    int r;

    if ((r = invocation_count(invocation, "pid", &gauge->pid, error)) < 0 ||
        (r = invocation_count(invocation, "count", &trial->count, error)) < 0 ||
        (r = invocation_count(invocation, "alignment", &trial->alignment, error)) < 0 ||
        (r = collection_parse_timeout(invocation, &gauge->timeout_seconds, error)) < 0)
        return r;
    if (gauge->pid == 0)
        return error_set(error, -EINVAL, "sizeof needs --pid, the process that will hold the objects");
    if (trial->count == 0)
        return error_set(error, -EINVAL, "sizeof needs --count, the number of objects to make");
    if (trial->alignment > MAX_ALIGNMENT || (trial->alignment & (trial->alignment - 1)) != 0)
        return error_set(error, -EINVAL, "--alignment takes a power of two from 1 to %d, not %d",
                         MAX_ALIGNMENT, trial->alignment);
    trial->alignment = trial->alignment ?: DEFAULT_ALIGNMENT;
    return 0;
}

static int run(const Invocation *invocation, Error *error)
{
    CLEANUP(gauge_done) Gauge gauge = { .client = invocation->client, .directory_fd = -1 };
    CLEANUP(buffer_done) Buffer text = { 0 };
    Trial trial = { .words = invocation->operands };

    int r = parse_options(invocation, &gauge, &trial, error);
    if (r >= 0)
        r = gauge_open(&gauge, invocation->url != NULL, error);
    if (r >= 0)
        r = measure(&gauge, &trial, error);
    if (r < 0)
        return r;

    if (invocation->writer->abridged)
        write_summary(&text, &gauge, &trial);
    else if (write_data(&text, invocation->writer, &gauge, &trial) < 0)
        return error_set(error, -ENOMEM, "out of memory");
    return output_flush(&text, error);
}

const Command sizeof_command = {
    .name = "sizeof",
    .operands = "-- COMMAND",
    .min_operands = 1,
    .max_operands = INT_MAX,
    .summary = "Measure what one more key, connection or object costs",
    .example = "memmon sizeof --pid 1234 --count 500000 -- redis-cli debug populate {}",
    .prints_data = true,
    .asks_daemon = true,
    .runs_program = true,
    .options = {
        { "pid", "PID", "the process that will hold the objects (required)" },
        { "count", "N", "how many COMMAND makes; {} stands for it (required)" },
        { "alignment", "BYTES", "round to a multiple of this (default: 8)" },
        COLLECTION_TIMEOUT_OPTION,
    },
    .run = run,
};
