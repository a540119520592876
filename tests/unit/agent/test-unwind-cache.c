#include "harness.h"

#include <pthread.h>

#include "agent/native/unwind-cache.h"

static UnwindRule rule_for(uint64_t key)
{
    return (UnwindRule){ .cfa_offset = (int32_t)key, .rbp_offset = (int16_t)(key * 7), .flags = RULE_VALID };
}

TEST(a_rule_is_found_under_its_own_key_only)
{
    UnwindRule rule;

    ck_assert(!unwind_cache_get(0, &rule));
    for (int round = 0; round < 100000; round++) {
        uint64_t key = random_bits();

        assert_that(!unwind_cache_get(key, &rule), "a new key was found");
        unwind_cache_put(key, rule_for(key));
        assert_that(unwind_cache_get(key, &rule) && rule.cfa_offset == (int32_t)key, "a key was lost");
    }
}

/* Keys that all want the entry of key 1. */
static uint64_t rivals[4] = { 1 };

static void *compete(void *wrong)
{
    for (unsigned round = 0; round < 2000000; round++) {
        uint64_t key = rivals[round % 4];
        UnwindRule rule;

        if (!unwind_cache_get(key, &rule))
            unwind_cache_put(key, rule_for(key));
        else if (rule.cfa_offset != (int32_t)key)
            ++*(int *)wrong;
    }
    return NULL;
}

TEST(threads_that_fight_over_an_entry_never_get_each_others_rules)
{
    int wrong[2] = { 0 };
    pthread_t thread;
    UnwindRule rule;

    for (uint64_t key = 2, found = 1; found < 4; key++) {
        unwind_cache_put(1, rule_for(1));
        unwind_cache_put(key, rule_for(key));
        if (!unwind_cache_get(1, &rule))
            rivals[found++] = key;
    }

    ck_assert_int_eq(pthread_create(&thread, NULL, compete, &wrong[0]), 0);
    compete(&wrong[1]);
    pthread_join(thread, NULL);
    ck_assert_int_eq(wrong[0] + wrong[1], 0);
}
