#include "model/lifecycle.h"
#include "model/stage.h"

TEST(an_empty_group_stays_for_five_minutes)
{
    CLEANUP(stage_done) Stage stage = stage_new("");
    Process *process = stage_start(&stage, 1, "web", 100);

    stage_poll(&stage, 1);
    process_free(stage.model, process);
    stage_poll(&stage, 299);
    ck_assert(stage_figure(&stage, group_find(stage.model, "web"), FIELD_PROCESSES) == 0);
    stage_poll(&stage, 2);
    ck_assert_ptr_null(group_find(stage.model, "web"));
}

TEST(a_rival_must_be_a_quarter_larger_to_take_a_place)
{
    CLEANUP(stage_done) Stage stage = stage_new("export: {top_processes: 1}");
    Process *first = stage_start(&stage, 1, "a", 1000), *rival = stage_start(&stage, 2, "b", 900);

    stage_poll(&stage, 1);
    rival->status.anon_bytes = 1200;
    stage_poll(&stage, 1);
    ck_assert(first->subject.exported && !rival->subject.exported);
    rival->status.anon_bytes = 1300;
    stage_poll(&stage, 1);
    ck_assert(!first->subject.exported && rival->subject.exported);
}

TEST(under_churn_exported_groups_add_up_and_no_counter_falls)
{
    CLEANUP(stage_done) Stage stage = stage_new("export: {max_groups: 5}");
    double overflow_faults = 0;

    for (int poll = 0; poll < 2000; poll++) {
        pid_t pid = (pid_t)random_range(1, 60);
        Process *process = process_find(stage.model, pid);
        char name[] = { (char)random_range('a', 'p'), '\0' };
        double expected = 0, exported = 0, series = 0;
        Group *group;

        if (process)
            process_free(stage.model, process);
        else
            stage_start(&stage, pid, name, (double)random_range(1, 1000));
        SUBJECT_FOREACH (process, stage.model, SUBJECT_PROCESS) {
            process->faults.minor += random_range(0, 9);
            expected += process_consumption(process);
        }
        stage_poll(&stage, random_uniform(1, 60));

        SUBJECT_FOREACH (group, stage.model, SUBJECT_GROUP)
            if (group->subject.exported) {
                exported += stage_figure(&stage, group, FIELD_CONSUMPTION);
                series++;
            }
        double faults = stage_figure(&stage, stage.model->overflow, FIELD_MINOR_FAULTS);
        assert_that(exported == expected && series <= 6, "%g of %g in %g series", exported, expected, series);
        assert_that(faults >= overflow_faults, "the counter fell");
        overflow_faults = faults;
    }
    ck_assert(overflow_faults > 0);
}

TEST(a_stream_of_new_names_does_not_pile_up)
{
    CLEANUP(stage_done) Stage stage = stage_new("");

    for (int i = 0; i < 5000; i++) {
        char name[16];
        snprintf(name, sizeof name, "job-%d", i);
        process_free(stage.model, stage_start(&stage, 1, name, 1));
        if (i % 100 == 99)
            stage_poll(&stage, 1);
    }
    ck_assert_uint_le(stage.model->subjects[SUBJECT_GROUP].count, 1000 + 200 + 1);
    ck_assert_uint_gt(stage.model->health.bound_hits[BOUND_EMPTY_GROUPS], 0);
}
