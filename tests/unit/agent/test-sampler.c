#include "harness.h"

#include "agent/common/sampler.h"
#include "wire/table.h"

TEST(a_weight_is_the_size_divided_by_its_chance)
{
    for (int i = 0; i < 20000; i++) {
        uint64_t mean = exp2(random_uniform(0, 32)), bytes = exp2(random_uniform(0, 40));
        double objects = 1 / -expm1(-(double)bytes / mean);
        SampleWeight weight = sampler_weight(bytes, mean);

        assert_that(fabs(weight.bytes - objects * bytes) <= 0.5 + 1e-9 * objects * bytes &&
                        fabs(weight.objects - objects * TABLE_OBJECT_SCALE) <= 0.5 + 1e-6 * objects,
                    "%.0f bytes at a mean of %.0f weigh %.0f", (double)bytes, (double)mean,
                    (double)weight.bytes);
    }
}

TEST(a_mean_of_zero_samples_everything_at_its_own_size)
{
    uint64_t state = random_bits();

    ck_assert_uint_eq(sampler_distance(&state, 0), 0);
    ck_assert_uint_eq(sampler_weight(24, 0).bytes, 24);
    ck_assert_uint_eq(sampler_weight(24, 0).objects, TABLE_OBJECT_SCALE);
    ck_assert_uint_eq(sampler_weight(0, 0).bytes, 0);
}

TEST(distances_are_exponential)
{
    static const double means[] = { 0.01, 0.1, 0.5, 1, 2, 5 };
    const int draws = 200000, mean = 1000;
    uint64_t state = random_bits();
    double within[ARRAY_SIZE(means)] = { 0 };

    for (int i = 0; i < draws; i++) {
        uint64_t distance = sampler_distance(&state, mean);

        for (size_t j = 0; j < ARRAY_SIZE(means); j++)
            within[j] += distance <= means[j] * mean;
    }
    for (size_t j = 0; j < ARRAY_SIZE(means); j++) {
        double chance = -expm1(-means[j]);

        ck_assert_double_eq_tol(within[j] / draws, chance, 5 * sqrt(chance * (1 - chance) / draws));
    }
}

TEST(small_and_large_objects_in_turn_are_each_estimated_without_bias)
{
    static const uint64_t sizes[] = { 1, 24, 1000, 5000 };
    const int rounds = 500000, mean = 1000;
    uint64_t state = random_bits(), distance = sampler_distance(&state, mean);
    double objects[ARRAY_SIZE(sizes)] = { 0 };

    for (int round = 0; round < rounds; round++)
        for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
            if (sizes[i] >= distance)
                objects[i] += (double)sampler_weight(sizes[i], mean).objects / TABLE_OBJECT_SCALE;
            distance = sizes[i] >= distance ? sampler_distance(&state, mean) : distance - sizes[i];
        }
    for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
        ck_assert_double_eq_tol(objects[i] / rounds, 1, 5 * sqrt((double)mean / sizes[i] / rounds));
}
