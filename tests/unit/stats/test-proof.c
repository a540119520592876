#include "harness.h"

#include "base/units.h"
#include "stats/forecast.h"
#include "stats/proof.h"

TEST(nothing_is_proven_by_collections_that_were_not_seen)
{
    Proof proof = { 0 };

    for (int i = 0; i < 10; i++)
        proof_sample(&proof, 100 + i, 5, 50);
    ck_assert_double_nan(proof_bytes(&proof));
}

TEST(a_full_collection_proves_the_lesser_of_its_two_readings)
{
    Proof proof = { 0 };

    proof_sample(&proof, 10, 0, 0);
    proof_sample(&proof, 90, 1, 0);
    ck_assert_double_nan(proof_bytes(&proof));
    proof_sample(&proof, 40, 1, 0);
    proof_sample(&proof, 80, 1, 0);
    ck_assert_double_eq(proof_bytes(&proof), 40);
}

TEST(piles_of_garbage_are_never_proven_however_the_pauses_fall)
{
    for (int round = 0; round < 200; round++) {
        double live = random_uniform(10, 100), pauses = 0, fulls = 0;
        Proof proof = { 0 };

        for (int cycle = 0; cycle < 20; cycle++) {
            int64_t polls = random_range(1, 50), cycle_pauses = random_range(0, PROOF_SPANS);

            for (int64_t poll = 0; poll < polls + cycle_pauses; poll++) {
                pauses += poll >= polls;
                proof_sample(&proof, live + 10 * (double)poll, fulls, pauses);
                assert_that(!(proof_bytes(&proof) > live), "round %d, cycle %d", round, cycle);
            }
            fulls += cycle_pauses == 0;
        }
        ck_assert_double_eq(proof_bytes(&proof), live);
    }
}

TEST(a_leak_is_proven_a_few_concurrent_pauses_late)
{
    Proof proof = { 0 };

    for (int i = 0; i <= 100; i++)
        proof_sample(&proof, i, 0, i);
    ck_assert_double_eq(proof_bytes(&proof), 100 - PROOF_SPANS);
}

TEST(growth_deserves_an_alert_only_as_far_as_it_is_proven)
{
    Forecast forecast = { 0 };

    for (int second = 0; second <= 800; second++)
        forecast_sample(&forecast, &(ForecastInput){ 1, second * MIB, (1000 - second) * MIB, 3600, false });
    ck_assert_int_eq(forecast_read(&forecast).alert, ALERT_CRITICAL);
    ck_assert_int_eq(forecast_alert_at(&forecast, 780 * MIB), ALERT_CRITICAL);
    ck_assert_int_eq(forecast_alert_at(&forecast, 300 * MIB), ALERT_NONE);
}
