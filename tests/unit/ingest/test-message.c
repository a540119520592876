#include "harness.h"

#include <stdio.h>

#include "base/buffer.h"
#include "ingest/message.h"
#include "wire/table.h"

#define WITH_POOL(members) "{\"version\": 1, \"pools\": [{" members "}]}"

TEST(the_greeting_of_the_native_agent_is_understood)
{
    Message message;
    Error error;

    ck_assert_int_eq(message_parse(TABLE_GREETING, &message, &error), 0);
    ck_assert(message.greeting);
    ck_assert_uint_eq(message.pool_count, 0);
}

TEST(figures_that_are_left_out_or_null_are_unknown_as_is_a_limit_of_zero)
{
    Message message;
    Error error;

    ck_assert_int_eq(message_parse(WITH_POOL("\"name\": \"a\", \"used_bytes\": 0, \"limit_bytes\": 0, "
                                             "\"committed_bytes\": null, \"later\": {}"),
                                   &message, &error),
                     0);
    ck_assert(!message.greeting);
    ck_assert_double_eq(message.pools[0].report.used_bytes, 0);
    ck_assert_double_nan(message.pools[0].report.consumption_bytes);
    ck_assert_double_nan(message.pools[0].report.committed_bytes);
    ck_assert_double_nan(message.pools[0].report.limit_bytes);
}

TEST(a_bad_message_is_refused_with_its_cause)
{
    static const char *const cases[][2] = {
        { "", "JSON object" },
        { "[]", "JSON object" },
        { "{\"version\": 1, \"pools\": []} x", "JSON object" },
        { "{\"version\": \"1\", \"pools\": []}", "\"version\"" },
        { "{\"Version\": 1, \"pools\": []}", "\"version\"" },
        { "{\"version\": 1, \"agent\": 1}", "\"agent\"" },
        { "{\"version\": 1, \"pools\": {}}", "\"pools\"" },
        { "{\"version\": 1, \"pools\": [1]}", "\"name\"" },
        { WITH_POOL("\"name\": \"\", \"used_bytes\": 1"), "\"name\"" },
        { WITH_POOL("\"name\": \"\xc3\", \"used_bytes\": 1"), "UTF-8" },
        { WITH_POOL("\"name\": \"native-heap\", \"used_bytes\": 1"), "native agent" },
        { WITH_POOL("\"name\": \"a\", \"used_bytes\": null"), "no \"used_bytes\"" },
        { WITH_POOL("\"name\": \"a\", \"used_bytes\": 1e999"), "\"used_bytes\" must" },
        { WITH_POOL("\"name\": \"a\", \"used_bytes\": 1, \"consumption_bytes\": -1"),
          "\"consumption_bytes\"" },
        { WITH_POOL("\"name\": \"a\", \"used_bytes\": 1, \"committed_bytes\": true"), "\"committed_bytes\"" },
        { WITH_POOL("\"name\": \"a\", \"used_bytes\": 1, \"limit_bytes\": 2e18"), "\"limit_bytes\"" },
    };
    Message message;
    Error error;

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        ck_assert_msg(message_parse(cases[i][0], &message, &error) == -EINVAL, "accepted %s", cases[i][0]);
        assert_contains(error.message, cases[i][1]);
    }
}

static void write_random_message(Message *truth, Buffer *line)
{
    truth->pool_count = (size_t)random_range(0, MAX_POOLS_PER_PROCESS);
    buffer_append_text(line, "{\"version\":1,\"pools\":[");
    for (size_t i = 0; i < truth->pool_count; i++) {
        NamedReport *pool = &truth->pools[i];

        pool->name[0] = 'p';
        random_text(pool->name + 1, sizeof pool->name - 1, "ab /{}[],:");
        pool->report = (PoolReport){ .used_bytes = (double)(random_bits() >> random_range(4, 63)),
                                     .limit_bytes = (double)random_range(1, INT32_MAX) };
        buffer_printf(line, "%s{\"name\":\"%s\",\"used_bytes\":%.0f,\"limit_bytes\":%.0f}", i > 0 ? "," : "",
                      pool->name, pool->report.used_bytes, pool->report.limit_bytes);
    }
    buffer_append_text(line, "]}");
}

TEST(random_pools_are_read_as_they_were_written)
{
    for (int round = 0; round < 300; round++) {
        CLEANUP(buffer_done) Buffer line = { 0 };
        Message truth, message;
        Error error;

        write_random_message(&truth, &line);
        assert_that(message_parse(line.data, &message, &error) == 0, "%s", error.message);
        assert_that(message.pool_count == truth.pool_count, "round %d", round);
        for (size_t i = 0; i < truth.pool_count; i++)
            assert_that(streq(message.pools[i].name, truth.pools[i].name) &&
                            message.pools[i].report.used_bytes == truth.pools[i].report.used_bytes &&
                            message.pools[i].report.limit_bytes == truth.pools[i].report.limit_bytes,
                        "round %d, pool %zu", round, i);
    }
}

TEST(a_damaged_message_is_refused_or_still_within_bounds)
{
    int accepted = 0;

    for (int round = 0; round < 3000; round++) {
        CLEANUP(buffer_done) Buffer line = { 0 };
        Message message;
        Error error = { 0 };

        write_random_message(&message, &line);
        random_bytes(line.data + random_range(0, (int64_t)line.length - 1), 1);
        if (message_parse(line.data, &message, &error) < 0) {
            assert_that(error.message[0], "round %d has no sentence", round);
            continue;
        }
        accepted++;
        for (const NamedReport *pool = message.pools; pool < message.pools + message.pool_count; pool++)
            assert_that(pool->name[0] && pool->report.used_bytes >= 0 && pool->report.used_bytes <= 0x1p60 &&
                            !(pool->report.limit_bytes <= 0),
                        "round %d", round);
    }
    ck_assert_int_gt(accepted, 100);
}
