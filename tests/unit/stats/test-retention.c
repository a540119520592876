#include "trial.h"

#include "stats/retention.h"

typedef struct Program {
    Trial trial;
    Retention retention;
    double collected_bytes;
    double full_collections;
    Alert alert;
} Program;

#define PROGRAM \
    { \
        .trial.limit = 100 * MIB, .collected_bytes = NAN \
    }

/* From nothing to 90% of the limit in six minutes. Returns the worst alert. */
static Alert climb(Program *program, bool young_collections, bool full_collections)
{
    Alert worst = ALERT_NONE;

    for (int second = 0; second < 360; second++) {
        program->trial.level = second * MIB / 4;
        if (young_collections || full_collections)
            program->collected_bytes = program->trial.level;
        program->full_collections += full_collections && second % 10 == 0;
        trial_sample(&program->trial, 1);
        retention_sample(&program->retention,
                         &(RetentionInput){ program->trial.time, program->collected_bytes,
                                            program->trial.limit, program->full_collections, 0 });

        Outlook outlook = program->trial.outlook;
        retention_revise(&program->retention, &program->trial.forecast, program->alert, &outlook);
        program->alert = outlook.alert;
        worst = MAX(worst, outlook.alert);
    }
    return worst;
}

TEST(what_no_collection_has_seen_raises_nothing)
{
    Program program = PROGRAM;

    ck_assert_int_eq(climb(&program, false, false), ALERT_NONE);
    ck_assert_int_eq(program.trial.worst, ALERT_CRITICAL);
}

TEST(what_outlives_young_collections_is_a_warning_until_such_a_pile_has_been_freed)
{
    Program program = PROGRAM;

    ck_assert_int_eq(climb(&program, true, false), ALERT_WARNING);
    program.trial.forecast = (Forecast){ 0 };
    ck_assert_int_eq(climb(&program, true, false), ALERT_NONE);
    ck_assert_int_eq(program.trial.outlook.alert, ALERT_CRITICAL);
}

TEST(what_outlives_full_collections_is_critical)
{
    Program program = PROGRAM;

    ck_assert_int_eq(climb(&program, true, true), ALERT_CRITICAL);
}
