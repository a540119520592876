#include "base/cjson.h"
#include "base/text.h"
#include "model/lifecycle.h"
#include "model/stage.h"
#include "render/json.h"
#include "render/listing.h"

TEST(any_bytes_come_back_from_json_as_valid_text)
{
    for (int round = 0; round < 2000; round++) {
        CLEANUP(buffer_done) Buffer text = { 0 };
        char raw[24] = "x", valid[3 * sizeof raw];

        random_text(raw + 1, sizeof raw - 1, NULL);
        text_make_valid(valid, sizeof valid, raw);
        json_string(&(Json){ .output = &text }, NULL, raw);
        CLEANUP(cJSON_Deletep) cJSON *parsed = cJSON_Parse(text.data);
        assert_that(cJSON_IsString(parsed) && streq(parsed->valuestring, valid), "%s", text.data);
    }
}

TEST(a_listing_stays_whole_and_sorted_while_its_processes_exit)
{
    CLEANUP(stage_done) Stage stage = stage_new("");
    CLEANUP(buffer_done) Buffer text = { 0 };
    char piece[300];

    for (pid_t pid = 1; pid <= 200; pid++)
        stage_start(&stage, pid, "a", (double)random_range(0, 1 << 30));
    stage_poll(&stage, 1);

    Stream *listing =
        listing_new(stage.model, &VIEWER_OF_EVERYTHING,
                    &(ListingQuery){ .kind = SUBJECT_PROCESS, .sort_label = -1, .limit = 1000 });
    for (ssize_t length; (length = stream_read(listing, piece, random_range(1, sizeof piece))) > 0;) {
        Process *victim = process_find(stage.model, (pid_t)random_range(101, 200));
        buffer_append(&text, piece, (size_t)length);
        if (victim)
            process_free(stage.model, victim);
    }
    stream_free(listing);

    CLEANUP(cJSON_Deletep) cJSON *parsed = cJSON_Parse(text.data);
    const cJSON *processes = cJSON_GetObjectItem(parsed, "processes"), *process;
    double previous = INFINITY;
    ck_assert(cJSON_GetArraySize(processes) >= 100 && cJSON_GetArraySize(processes) < 200);
    cJSON_ArrayForEach (process, processes) {
        double bytes = cJSON_GetNumberValue(cJSON_GetObjectItem(process, "consumption_bytes"));
        ck_assert(bytes <= previous);
        previous = bytes;
    }
}
