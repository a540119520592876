#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"
#include "harness.h"
#include "incident/json.h"
#include "render/json.h"
#include "render/pprof.h"

#define LEAST "\"version\":1,\"id\":\"a\",\"time\":100,\"count\":2,\"kind\":\"oom-kill\""

/* A daemon wrote this file. Every release must read it, so it is never made anew. */
static cJSON *read_golden(Buffer *text)
{
    const char *source = getenv("srcdir");
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/tests/unit/store/incident-v1.json", source ? source : ".");
    ck_assert_int_eq(file_read_all_at(AT_FDCWD, path, INCIDENT_MAX_BYTES, text), 0);
    return cJSON_Parse(text->data);
}

static const char *id_of(const cJSON *root)
{
    return cJSON_GetStringValue(cJSON_GetObjectItem(root, "id"));
}

/* Returns what the API would serve for a file, or NULL if that is refused. */
static cJSON *serve(const char *id, const char *text, size_t length)
{
    CLEANUP(incident_freep) Incident *incident = NULL;
    CLEANUP(buffer_done) Buffer body = { 0 }, output = { 0 };
    Error error = { "" };

    if (incident_parse(id, text, length, &incident, &body, &error) < 0) {
        assert_that(error.message[0], "a refusal has no cause");
        return NULL;
    }
    incident_render(incident, &body, &output);
    cJSON *root = cJSON_ParseWithOpts(output.data, NULL, true);
    assert_that(root, "not JSON: %.200s", output.data);
    return root;
}

TEST(a_file_of_version_1_is_read_whole)
{
    CLEANUP(buffer_done) Buffer text = { 0 };
    CLEANUP(cJSON_Deletep) cJSON *golden = read_golden(&text);
    CLEANUP(cJSON_Deletep) cJSON *served = serve(id_of(golden), text.data, text.length);

    ck_assert(cJSON_Compare(golden, served, true));
    for (HeapView view = 0; view < VIEW_COUNT; view++)
        ck_assert_ptr_nonnull(incident_heap_view(served, view));
}

TEST(unknown_members_are_kept_and_only_plain_ones_are_listed)
{
    const char *text = "\xef\xbb\xbf{" LEAST ",\r\n\"new\":7,\"more\":[1],\"heap\":null,\"a\\\"b\":1}\r\n";
    CLEANUP(incident_freep) Incident *incident = NULL;
    CLEANUP(buffer_done) Buffer body = { 0 };
    Error error;

    ck_assert_int_eq(incident_parse("a", text, strlen(text), &incident, &body, &error), 0);
    ck_assert_str_eq(incident->head, "\"kind\":\"oom-kill\",\"new\":7");
    ck_assert_str_eq(body.data, "\"more\":[1],\"heap\":null");
    ck_assert(incident->first_time == 100 && incident->count == 2 && isnan(incident->age_seconds));
}

TEST(a_later_version_is_told_from_damage)
{
    static const char *const damaged[] = { "",
                                           "[]",
                                           "{}",
                                           "{" LEAST "}x",
                                           "{\"count\":0," LEAST "}",
                                           "{\"time\":1e999," LEAST "}",
                                           "{\"kind\":\"x\"," LEAST "}",
                                           "{\"id\":\"b\"," LEAST "}",
                                           "{\"version\":0," LEAST "}",
                                           "{" LEAST ",\"comm\":\"\xff\"}" };
    Error error;

    for (size_t i = 0; i < ARRAY_SIZE(damaged); i++)
        ck_assert_msg(incident_parse("a", damaged[i], strlen(damaged[i]), NULL, NULL, &error) == -EBADMSG,
                      "%s", damaged[i]);
    ck_assert_int_eq(incident_parse("a", "{\"version\":2}", 13, NULL, NULL, &error), -EPROTONOSUPPORT);
}

TEST(an_id_cannot_leave_its_folder)
{
    ck_assert(incident_id_is_valid("20261225-163800-1"));
    ck_assert(!incident_id_is_valid("") && !incident_id_is_valid("..") && !incident_id_is_valid("a/b"));
    ck_assert(!incident_id_is_valid("12345678901234567890123456789012"));
}

TEST(any_name_comes_back_as_it_was_written)
{
    for (int round = 0; round < 500; round++) {
        CLEANUP(buffer_done) Buffer text = { 0 };
        char comm[32];

        random_text(comm, sizeof comm, NULL);
        buffer_append_text(&text, "{" LEAST);
        json_string(&(Json){ &text, .needs_comma = true }, "comm", comm);
        buffer_append_text(&text, "}");
        CLEANUP(cJSON_Deletep) cJSON *written = cJSON_Parse(text.data);
        CLEANUP(cJSON_Deletep) cJSON *served = serve("a", text.data, text.length);
        assert_that(
            cJSON_Compare(cJSON_GetObjectItem(written, "comm"), cJSON_GetObjectItem(served, "comm"), true),
            "%s", text.data);
    }
}

TEST(a_truncated_file_is_refused)
{
    CLEANUP(buffer_done) Buffer text = { 0 };
    CLEANUP(cJSON_Deletep) cJSON *golden = read_golden(&text);

    for (int round = 0; round < 100; round++) {
        size_t length = (size_t)random_range(0, (int64_t)text.length - 2);
        CLEANUP(freep) char *part = strndup(text.data, length);

        assert_that(!serve(id_of(golden), part, length), "%zu bytes were accepted", length);
    }
}

TEST(a_garbled_file_is_refused_or_gives_json_and_a_profile)
{
    static const char noise[] = "0123456789e-.\"\\{}[],:x\xff";
    CLEANUP(buffer_done) Buffer text = { 0 };
    CLEANUP(cJSON_Deletep) cJSON *golden = read_golden(&text);
    int profiles = 0;

    for (int round = 0; round < 300; round++) {
        CLEANUP(freep) char *copy = strdup(text.data);

        for (int64_t i = random_range(1, 3); i > 0; i--)
            copy[random_range(0, (int64_t)text.length - 1)] = noise[random_range(0, sizeof noise - 1)];
        CLEANUP(cJSON_Deletep) cJSON *served = serve(id_of(golden), copy, text.length);
        HeapView view = (HeapView)(round % VIEW_COUNT);
        const cJSON *heap = incident_heap_view(served, view);
        if (!heap)
            continue;
        CLEANUP(profile_freep) Profile *profile = incident_heap_profile(heap);
        CLEANUP(buffer_done) Buffer output = { 0 };
        assert_that(profile && pprof_render(profile, (PprofOptions){ .view = view }, &output) == 0,
                    "round %d", round);
        profiles++;
    }
    ck_assert_int_gt(profiles, 10);
}
