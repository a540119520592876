/* Profiles of a known heap, drawn as the agents draw them. */
#include <stdio.h>

#include "agent/common/sampler.h"
#include "base/units.h"
#include "cli/diff/gate.h"
#include "harness.h"
#include "wire/table.h"

/* Objects of one size. */
typedef struct Batch {
    uint64_t size;
    uint64_t count;
} Batch;

/* The distance to the next sample says how many objects to pass over. */
static SavedStack draw_stack(const Batch *batches, size_t count, uint64_t period)
{
    SavedStack stack = { .type = "", .site = -1 };
    uint64_t state = random_bits();

    for (const Batch *batch = batches; batch < batches + count; batch++) {
        SampleWeight weight = sampler_weight(batch->size, period);
        uint64_t samples = period == 0 ? batch->count : 0;

        for (uint64_t passed = 0; period > 0; samples++)
            if ((passed += (sampler_distance(&state, period) + batch->size - 1) / batch->size) > batch->count)
                break;
        stack.bytes += (double)(samples * weight.bytes);
        stack.objects += (double)(samples * weight.objects) / TABLE_OBJECT_SCALE;
    }
    stack.objects = round(stack.objects);
    return stack;
}

static Tally draw(const Batch *batches, size_t count, uint64_t period)
{
    SavedStack stack = draw_stack(batches, count, period);
    Tally tally = { .sample_bytes = (double)period };

    tally_add(&tally, stack.bytes, stack.objects);
    return tally;
}

static uint64_t random_scale(double low, double high)
{
    return (uint64_t)exp(random_uniform(log(low), log(high)));
}

static uint64_t random_period(void)
{
    return random_range(0, 4) == 0 ? 0 : random_scale(16 * KIB, 512 * KIB);
}

/* From less than one sample to some hundreds, and from tiny objects to those that are seldom missed. */
static Batch random_batch(void)
{
    uint64_t size = random_scale(16, 4 * MIB);

    return (Batch){ size, random_scale(KIB, 4 * MIB) / size + 1 };
}

/* Each bound on a count below is more than 5 deviations from what the stated risk would give. */
TEST(the_range_holds_the_true_change_whatever_the_sizes_and_periods)
{
    int misses = 0;

    for (int i = 0; i < 10000; i++) {
        Batch batches[] = { random_batch(), random_batch(), random_batch() };
        bool grows = i % 2;
        Tally before = draw(batches, 2, random_period()), after = draw(batches, 2 + grows, random_period());
        ChangeRange range = change_range(&before, &after, 0.01);
        double truth = grows ? (double)(batches[2].size * batches[2].count) : 0;

        misses += truth < range.low_bytes || truth > range.high_bytes;
    }
    ck_assert_int_le(misses, 150);
}

TEST(the_growth_that_is_said_to_be_detectable_is_found)
{
    int found = 0;

    for (int i = 0; i < 1000; i++) {
        uint64_t periods[] = { random_period(), random_period() };
        Batch batches[] = { random_batch(), { 64, 0 } };
        Tally before = draw(batches, 1, periods[0]), same = draw(batches, 1, periods[1]);

        batches[1].count = (uint64_t)ceil(detectable_bytes(&before, &same, TOTAL_RISK) / 64);
        before = draw(batches, 1, periods[0]);
        Tally after = draw(batches, 2, periods[1]);
        found += change_direction(&before, &after, TOTAL_RISK) > 0;
    }
    ck_assert_int_ge(found, 905);
}

TEST(a_tenth_more_of_100_mib_stands_out_at_a_period_of_16_kib)
{
    Tally before = { .sample_bytes = 16 * KIB };

    tally_add(&before, 100 * MIB, 100 * MIB / 16);
    ck_assert_double_lt(detectable_bytes(&before, &before, TOTAL_RISK), 9 * MIB);
    ck_assert_double_gt(detectable_bytes(&before, &before, TOTAL_RISK), 8 * MIB);
}

TEST(large_objects_have_less_noise_and_those_of_unknown_size_the_most)
{
    Tally large = { .sample_bytes = 16 * KIB }, small = large, unknown = large;

    tally_add(&large, 100 * MIB, 100);
    tally_add(&small, 100 * MIB, 1e6);
    tally_add(&unknown, 100 * MIB, 0);
    ck_assert_double_lt(50 * large.variance, small.variance);
    ck_assert_double_lt(small.variance, unknown.variance);
}

TEST(many_stacks_do_not_make_false_changes_likelier)
{
    enum {
        STACKS = 200
    };
    static char types[STACKS][16];
    int alarms = 0;

    for (int round = 0; round < 100; round++) {
        SavedStack stacks[SIDES][STACKS];
        SavedHeap heaps[SIDES] = { { .sample_bytes = 64 * KIB, .stacks.items = stacks[BEFORE] },
                                   { .sample_bytes = 256 * KIB, .stacks.items = stacks[AFTER] } };
        CLEANUP(changes_done) Changes changes = { 0 };

        for (int i = 0; i < STACKS; i++) {
            Batch batch = random_batch();

            snprintf(types[i], sizeof types[i], "t%d", i);
            for (SavedHeap *heap = heaps; heap < heaps + SIDES; heap++) {
                SavedStack stack = draw_stack(&batch, 1, (uint64_t)heap->sample_bytes);

                stack.type = types[i];
                if (stack.bytes > 0)
                    heap->stacks.items[heap->stacks.count++] = stack;
            }
        }
        ck_assert_int_eq(changes_find(&changes, heaps), 0);
        ck_assert_uint_gt(changes.stacks_compared, STACKS / 2);
        alarms += changes.found.count > 0;
    }
    ck_assert_int_le(alarms, 5);
}

TEST(a_gate_does_not_pass_what_is_just_over_it)
{
    int passes = 0;

    for (int i = 0; i < 4000; i++) {
        Batch batch = random_batch(),
              more = { batch.size, batch.count + (uint64_t)random_range(1, 1 + (int64_t)batch.count) };
        double growth = (double)((more.count - batch.count) * batch.size) - 0.5;
        Allowance allowance =
            i % 2 ? (Allowance){ growth, 0 } : (Allowance){ 0, growth / (double)(batch.count * batch.size) };
        Tally totals[] = { draw(&batch, 1, random_period()), draw(&more, 1, random_period()) };

        passes += gate_judge(allowance, totals, false).verdict == GATE_PASSED;
    }
    ck_assert_int_le(passes, 17);
}

TEST(the_period_that_a_gate_names_lets_identical_runs_pass)
{
    int unresolved = 0, failures = 0;

    for (int i = 0; i < 200; i++) {
        Batch batch = { random_scale(16, MIB), 0 };
        Allowance allowance = { 0, random_uniform(0.2, 0.4) };

        batch.count = (uint64_t)(8 * MIB) / batch.size;
        Tally totals[] = { draw(&batch, 1, 512 << 10), draw(&batch, 1, 512 << 10) };
        Gate gate = gate_judge(allowance, totals, false);
        if (gate.verdict != GATE_UNRESOLVED)
            continue;
        unresolved++;
        for (Side side = BEFORE; side < SIDES; side++)
            totals[side] = draw(&batch, 1, (uint64_t)gate.needed_sample_bytes);
        failures += gate_judge(allowance, totals, false).verdict != GATE_PASSED;
    }
    ck_assert_int_ge(unresolved, 160);
    ck_assert_int_le(failures, 6);
}
