#include <fcntl.h>
#include <stdio.h>

#include "base/cjson.h"
#include "base/file.h"
#include "harness.h"
#include "incident/json.h"

#define LEAST "\"version\":1,\"id\":\"a\",\"time\":100,\"count\":2,\"kind\":\"oom-kill\""

/* A daemon wrote this file. Every release must read it, so it is never made anew. */
static cJSON *read_golden(Buffer *text)
{
    const char *source = getenv("srcdir");
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/tests/unit/incident/incident-v1.json", source ? source : ".");
    ck_assert_int_eq(file_read_all_at(AT_FDCWD, path, INCIDENT_MAX_BYTES, text), 0);
    return cJSON_Parse(text->data);
}

static const char *id_of(const cJSON *root)
{
    return cJSON_GetStringValue(cJSON_GetObjectItem(root, "id"));
}

/* Returns the incident with its evidence, or NULL if the file is refused. */
static Incident *parse(const char *id, const char *text, size_t length)
{
    Incident *incident = NULL;
    Error error = { "" };

    if (incident_parse(id, text, length, true, &incident, &error) < 0) {
        assert_that(error.message[0], "a refusal has no cause");
        return NULL;
    }
    return incident;
}

static cJSON *render(const Incident *incident, IncidentParts parts)
{
    CLEANUP(buffer_done) Buffer output = { 0 };

    incident_render(&(Json){ .output = &output }, incident, parts, NULL);
    cJSON *root = cJSON_ParseWithOpts(output.data, NULL, true);
    assert_that(root, "not JSON: %.200s", output.data);
    return root;
}

/* Returns what the API would serve for a file, or NULL if that is refused. */
static cJSON *serve(const char *id, const char *text, size_t length)
{
    CLEANUP(incident_freep) Incident *incident = parse(id, text, length);

    return incident ? render(incident, PARTS_ALL) : NULL;
}

TEST(a_file_of_version_1_is_read_whole)
{
    CLEANUP(buffer_done) Buffer text = { 0 };
    CLEANUP(cJSON_Deletep) cJSON *golden = read_golden(&text);
    CLEANUP(cJSON_Deletep) cJSON *served = serve(id_of(golden), text.data, text.length);

    cJSON_AddNullToObject(golden, "killer");
    cJSON_AddNullToObject(golden, "why");
    cJSON_AddNullToObject(golden, "pool");
    cJSON_AddNullToObject(golden, "used_bytes");
    cJSON_AddNullToObject(golden, "stall_ratio");
    cJSON_AddNullToObject(golden, "pod_namespace");
    cJSON_AddNullToObject(golden, "pod_name");
    cJSON_AddNullToObject(golden, "container_name");
    cJSON_AddFalseToObject(golden, "has_first");
    cJSON_AddStringToObject(golden, "program", member_text(golden, "comm"));
    ck_assert(cJSON_Compare(golden, served, true));
}

TEST(a_kill_that_names_no_killer_was_the_kernels)
{
    CLEANUP(cJSON_Deletep) cJSON *served = serve("a", "{" LEAST "}", strlen("{" LEAST "}"));

    ck_assert_str_eq(member_or_empty(served, "killer"), "kernel");
}

TEST(unknown_members_are_kept_and_only_plain_ones_are_listed)
{
    const char *text = "{" LEAST ",\r\n\"new\":7,\"more\":[1],\"heap\":null,\"a\\\"b\":1}\r\n";
    CLEANUP(incident_freep) Incident *incident = parse("a", text, strlen(text));
    CLEANUP(cJSON_Deletep) cJSON *listed = render(incident, PART_SUMMARY);
    CLEANUP(cJSON_Deletep) cJSON *whole = render(incident, PARTS_ALL);

    ck_assert(member_number(listed, "new") == 7 && !member(listed, "more") && !member(listed, "heap"));
    ck_assert(member(whole, "new") && member(whole, "more") && !member(whole, "a\"b"));
    ck_assert(incident->first_time == 100 && incident->count == 2 && isnan(incident->summary->age_seconds));
}

TEST(a_part_that_is_left_out_is_empty_however_often_the_file_has_it)
{
    const char *text = "{" LEAST ",\"heap\":{},\"heap\":{},\"neighbours\":[1],\"neighbours\":[2]}";
    CLEANUP(incident_freep) Incident *incident = parse("a", text, strlen(text));
    CLEANUP(buffer_done) Buffer output = { 0 };

    incident_render(&(Json){ .output = &output }, incident, PART_FACTS, "why");
    assert_contains(output.data,
                    "\"has_heap\":false,\"neighbours\":[],\"why\":null,\"heap\":null,\"heap_views\":null,"
                    "\"withheld\":\"why\"}");
}

TEST(every_view_says_whether_names_are_pending)
{
    CLEANUP(buffer_done) Buffer text = { 0 };
    CLEANUP(cJSON_Deletep) cJSON *golden = read_golden(&text);
    CLEANUP(incident_freep) Incident *incident = parse(id_of(golden), text.data, text.length);

    for (int round = 0; round < 2 * VIEW_COUNT; round++) {
        buffer_clear(&text);
        incident->symbols_pending = round % 2;
        ck_assert_int_eq(incident_render_heap(incident, (HeapView)(round / 2), &text), 0);
        assert_contains(text.data, round % 2 ? "\"symbols_pending\":true" : "\"symbols_pending\":false");
        ck_assert(!strstr(text.data, round % 2 ? "\"symbols_pending\":false" : "\"symbols_pending\":true"));
    }
}

static double random_bytes_or_unknown(void)
{
    return random_range(0, 3) ? (double)random_range(0, INT64_C(1) << 48) : NAN;
}

static bool is_same_figure(double a, double b)
{
    return a == b || (isnan(a) && isnan(b));
}

TEST(any_incident_comes_back_as_it_was_written)
{
    for (int round = 0; round < 500; round++) {
        char texts[9][24];

        for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
            random_text(texts[i], sizeof texts[i], "au0/\"\\{},: \n\x1b");
        IncidentSummary summary = {
            .kind = (IncidentKind)random_range(0, INCIDENT_KINDS - 1),
            .certainty = (Certainty)random_range(VICTIM_UNKNOWN, VICTIM_CONFIRMED),
            .pid = (pid_t)random_range(0, 1 << 22),
            .owner = (uid_t)random_range(0, UINT32_MAX - 1),
            .has_heap = random_range(0, 1),
            .consumption_bytes = random_bytes_or_unknown(),
            .limit_bytes = random_bytes_or_unknown(),
            texts[0],
            texts[1],
            texts[2],
            texts[3],
            texts[4],
            texts[5],
            texts[6],
            texts[7],
            texts[8],
            .program = "program",
            .later_members = "",
        };
        if (summary.kind == INCIDENT_OOM_KILL)
            summary.killer = killer_names[random_range(0, KILLERS - 1)];
        Incident model = { "a",
                           .time = (double)random_range(8000, INT64_C(1) << 34) / 8,
                           .first_time = (double)random_range(0, 1000),
                           .count = (double)random_range(1, 1000),
                           .symbols_pending = summary.has_heap && random_range(0, 1),
                           .summary = &summary };
        CLEANUP(incident_freep) Incident *written = incident_copy(&model);
        CLEANUP(buffer_done) Buffer text = { 0 }, again = { 0 };

        buffer_printf(&written->evidence.facts, "\"process\":null,\"history\":[%d]", round);
        buffer_printf(&written->evidence.neighbours, "\"neighbours\":[{\"pid\":%d}]", round);
        for (int view = 0; summary.has_heap && view < VIEW_COUNT; view++)
            buffer_printf(&written->evidence.heap[view], "\"samples\":%d", view);
        incident_render(&(Json){ .output = &text }, written, PARTS_ALL, NULL);

        CLEANUP(incident_freep) Incident *read = parse("a", text.data, text.length);
        assert_that(read, "refused: %s", text.data);
        incident_render(&(Json){ .output = &again }, read, PARTS_ALL, NULL);
        assert_that(streq(text.data, again.data), "%s became %s", text.data, again.data);

        const IncidentSummary *got = read->summary;
        const char *got_texts[] = { got->comm,         got->group,        got->unit,
                                    got->container_id, got->pod_uid,      got->cgroup,
                                    got->limit_kind,   got->limit_cgroup, got->oom_error };
        for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
            assert_that(streq(got_texts[i], texts[i]), "text %zu of %s", i, text.data);
        assert_that(read->time == model.time && read->first_time == model.first_time &&
                        read->count == model.count && read->symbols_pending == model.symbols_pending &&
                        got->kind == summary.kind && got->certainty == summary.certainty &&
                        got->pid == summary.pid && got->owner == summary.owner &&
                        got->has_heap == summary.has_heap && !got->later_members[0] &&
                        is_same_figure(got->consumption_bytes, summary.consumption_bytes) &&
                        is_same_figure(got->limit_bytes, summary.limit_bytes),
                    "%s", text.data);
    }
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
    Incident *incident;
    Error error;

    for (size_t i = 0; i < ARRAY_SIZE(damaged); i++)
        ck_assert_msg(incident_parse("a", damaged[i], strlen(damaged[i]), false, &incident, &error) ==
                          -EBADMSG,
                      "%s", damaged[i]);
    ck_assert_int_eq(incident_parse("a", "{\"version\":2}", 13, false, &incident, &error), -EPROTONOSUPPORT);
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
        CLEANUP(incident_freep) Incident *incident = parse(id_of(golden), copy, text.length);
        CLEANUP(buffer_done) Buffer output = { 0 };
        if (!incident)
            continue;
        cJSON_Delete(render(incident, PARTS_ALL));
        int r = incident_render_pprof(incident, (HeapView)(round % VIEW_COUNT), &output);
        assert_that(r == 0 || r == -ENODATA, "round %d", round);
        profiles += r == 0;
    }
    ck_assert_int_gt(profiles, 10);
}
