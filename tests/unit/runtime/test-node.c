#include "harness.h"

#include <stdio.h>

#include "../model/stage.h"
#include "model/own-limit.h"
#include "runtime/runtimes.h"

/* A heap of 96 MiB reports five even steps, and its process is gone a second after the last. Sizes are in MB.
 */
static bool has_run_out(double kept, double step, double used)
{
    CLEANUP(stage_done) Stage stage = stage_new("");
    Process *process = stage_start(&stage, 100, "node", MIB);
    OwnLimit limit;
    Error error;
    char line[200];

    for (int left = 4; left >= 0; left--) {
        stage.model->time += 1.5;
        snprintf(line, sizeof line,
                 "{\"heap\": {\"used_bytes\": %.0f, \"consumption_bytes\": %.0f, \"limit_bytes\": %d}}",
                 1e6 * fmax(used - left * step, 1), 1e6 * fmax(kept - left * step, 1), 96 << 20);
        ck_assert_int_eq(runtimes[AGENT_NODE]->hear(stage.model, process, line, &error), 0);
    }
    stage.model->time += 1.1;
    return own_limit_was_reached(stage.model, process, &limit);
}

TEST(a_fast_leak_counts_from_what_was_in_use_after_its_last_collection)
{
    ck_assert(has_run_out(56, 17, 66));
    ck_assert(!has_run_out(56, 17, 56));
}

TEST(garbage_does_not_bring_a_slow_leak_to_its_limit)
{
    ck_assert(!has_run_out(56, 1, 95));
}
