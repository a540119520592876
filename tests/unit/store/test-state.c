#include <fcntl.h>
#include <libdeflate.h>

#include "base/file.h"
#include "base/log.h"
#include "model/stage.h"
#include "store/state.h"

#define BOOT "11111111-2222-3333-4444-555555555555"

static Process *leak_for_an_hour(Stage *stage, Buffer *file)
{
    Process *process = stage_start(stage, 7, "leak", 0);

    log_set_level("error");
    for (int second = 0; second < 3600; second += 5) {
        process->status.anon_bytes = 100 * MIB + second * 200 * KIB;
        stage_poll(stage, 5);
    }
    ck_assert_int_eq(state_encode(&(State){ .boot_id = BOOT }, stage->model, file), 0);
    return process;
}

static int restore(State *state, Stage *stage, const Buffer *file)
{
    Error error;

    return state_restore(state, stage->model, file->data, file->length, &error);
}

TEST(a_restored_process_goes_on_as_if_nothing_had_happened)
{
    CLEANUP(stage_done) Stage first = stage_new(""), second = stage_new("");
    CLEANUP(state_done) State state = { .boot_id = BOOT };
    CLEANUP(buffer_done) Buffer file = { 0 };
    Process *before = leak_for_an_hour(&first, &file);
    Process *after = stage_start(&second, 7, "leak", before->status.anon_bytes);

    stage_poll(&first, 5);
    stage_poll(&second, first.model->time);
    ck_assert_int_eq(restore(&state, &second, &file), 0);

    static const FieldId same[] = { FIELD_AVERAGE, FIELD_PADDED, FIELD_OBSERVED,
                                    FIELD_CEILING, FIELD_GROWTH, FIELD_TIME_TO_LIMIT };
    for (size_t i = 0; i < ARRAY_SIZE(same); i++)
        ck_assert_msg(stage_figure(&first, before, same[i]) == stage_figure(&second, after, same[i]), "%s",
                      fields[same[i]].name);
    ck_assert(after->subject.growing && after->subject.history->count == before->subject.history->count);
}

TEST(after_a_reboot_a_group_gets_its_past_back_when_it_appears_and_a_process_does_not)
{
    CLEANUP(stage_done) Stage first = stage_new(""), second = stage_new("");
    CLEANUP(state_done) State state = { .boot_id = "another" };
    CLEANUP(buffer_done) Buffer file = { 0 };

    leak_for_an_hour(&first, &file);
    Process *namesake = stage_start(&second, 7, "other", MIB);
    second.model->boot_unix_time = 4000;
    stage_poll(&second, 20);
    ck_assert_int_eq(restore(&state, &second, &file), 0);
    ck_assert(stage_figure(&second, namesake, FIELD_PEAK) == MIB);

    Group *group = stage_start(&second, 8, "leak", MIB)->group;
    stage_poll(&second, 60);
    state_restore_late(&state, second.model);
    ck_assert(stage_figure(&second, group, FIELD_PEAK) > 800 * MIB && state.waiting_count == 0);
    ck_assert(stage_figure(&second, group, FIELD_OBSERVED) == 4080 - 5);
    ck_assert(history_time(group->subject.history, 0) + 4000 == 5);
}

TEST(any_damage_is_noticed_and_changes_nothing)
{
    CLEANUP(stage_done) Stage first = stage_new(""), second = stage_new("");
    CLEANUP(state_done) State state = { .boot_id = BOOT };
    CLEANUP(buffer_done) Buffer file = { 0 };

    leak_for_an_hour(&first, &file);
    stage_poll(&second, 4000);
    for (int round = 0; round < 2000; round++) {
        size_t place = random_range(0, (int64_t)file.length - 1);
        int flip = 1 << random_range(0, 7);

        file.data[place] ^= flip;
        assert_that(restore(&state, &second, &file) < 0, "a flip at %zu passed", place);
        file.data[place] ^= flip;
        assert_that(restore(&state, &second, &(Buffer){ file.data, .length = place }) < 0,
                    "a cut at %zu passed", place);
    }
    ck_assert(stage_figure(&second, second.model->host, FIELD_OBSERVED) == 0);
}

TEST(damage_under_a_right_checksum_leaves_a_model_that_can_go_on)
{
    CLEANUP(stage_done) Stage first = stage_new("");
    CLEANUP(buffer_done) Buffer file = { 0 };
    int refused = 0;

    leak_for_an_hour(&first, &file);
    for (int round = 0; round < 1000; round++) {
        CLEANUP(stage_done) Stage second = stage_new("");
        CLEANUP(state_done) State state = { .boot_id = BOOT };
        CLEANUP(buffer_done) Buffer damaged = { 0 };

        buffer_append(&damaged, file.data, file.length);
        random_bytes(damaged.data + random_range(12, (int64_t)file.length - 5), 1);
        uint32_t checksum = libdeflate_crc32(0, damaged.data, file.length - 4);
        codec_u32(&(Codec){ .data = (unsigned char *)damaged.data + file.length - 4, .size = 4 }, &checksum);

        Process *process = stage_start(&second, 7, "leak", MIB);
        stage_poll(&second, 4000);
        refused += restore(&state, &second, &damaged) < 0;
        stage_poll(&second, 100);
        assert_that(stage_figure(&second, process, FIELD_CONSUMPTION) == MIB, "the sample was lost");
    }
    ck_assert_int_gt(refused, 0);
}

TEST(a_subject_with_impossible_figures_does_not_cost_the_others_their_past)
{
    CLEANUP(stage_done) Stage first = stage_new(""), second = stage_new("");
    CLEANUP(state_done) State state = { .boot_id = BOOT };
    CLEANUP(buffer_done) Buffer file = { 0 };
    Process *before = leak_for_an_hour(&first, &file), *after = stage_start(&second, 7, "leak", MIB);

    before->group->subject.estimator.forecast.growth.start_bytes = -1;
    buffer_clear(&file);
    ck_assert_int_eq(state_encode(&state, first.model, &file), 0);
    stage_poll(&second, 3605);
    ck_assert_int_eq(restore(&state, &second, &file), 0);
    ck_assert_double_eq(stage_figure(&second, after, FIELD_OBSERVED), 3600);
    ck_assert_double_eq(stage_figure(&second, after->group, FIELD_OBSERVED), 0);
}

/* state-v1 is what leak_for_an_hour() left under version 1. It must never be written again. */
TEST(a_file_of_version_1_opens_whole)
{
    CLEANUP(stage_done) Stage stage = stage_new("");
    CLEANUP(state_done) State state = { .boot_id = BOOT };
    CLEANUP(buffer_done) Buffer path = { 0 };
    CLEANUP(buffer_done) Buffer file = { 0 };
    Process *process = stage_start(&stage, 7, "leak", 100 * MIB + 3600 * 200 * KIB);

    buffer_printf(&path, "%s/tests/unit/store/state-v1", getenv("srcdir") ? getenv("srcdir") : ".");
    ck_assert_msg(file_read_all_at(AT_FDCWD, path.data, 1 << 20, &file) == 0, "cannot read %s; set srcdir",
                  path.data);
    stage_poll(&stage, 3605);
    ck_assert_int_eq(restore(&state, &stage, &file), 0);

    const Subject *subjects[] = { &process->subject, &process->group->subject, &stage.model->host->subject };
    for (size_t i = 0; i < ARRAY_SIZE(subjects); i++) {
        ck_assert(stage_figure(&stage, subjects[i], FIELD_OBSERVED) == 3600 &&
                  history_time(subjects[i]->history, 0) == 5);
        ck_assert_double_eq_tol(stage_figure(&stage, subjects[i], FIELD_GROWTH), 200 * KIB, 10 * KIB);
    }
}
