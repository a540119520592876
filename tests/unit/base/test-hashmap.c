#include "harness.h"

#include <stdio.h>

#include "base/hashmap.h"

enum {
    KEYS = 300,
    STEPS = 20000,
};

TEST(an_empty_map_holds_nothing)
{
    Hashmap map = { 0 };

    hashmap_remove(&map, 1);
    ck_assert_ptr_null(hashmap_get(&map, 0));
    ck_assert_ptr_null(hashmap_get_name(&map, ""));
    ck_assert_uint_eq(map.count, 0);
}

TEST(a_map_of_numbers_agrees_with_an_array_under_churn)
{
    CLEANUP(hashmap_done) Hashmap map = { 0 };
    uint64_t keys[KEYS] = { 0, UINT64_MAX };
    void *expected[KEYS] = { 0 };
    char values[STEPS];

    for (int i = 2; i < KEYS; i++)
        keys[i] = i % 2 ? (uint64_t)i : random_bits();
    for (int step = 0; step < STEPS; step++) {
        int64_t i = random_range(0, KEYS - 1);
        size_t count = 0;

        expected[i] = random_range(0, 2) ? &values[step] : NULL;
        if (expected[i])
            assert_that(hashmap_put(&map, keys[i], expected[i]) == 0, "out of memory");
        else
            hashmap_remove(&map, keys[i]);
        if (step % 20 != 0)
            continue;
        for (int j = 0; j < KEYS; j++) {
            assert_that(hashmap_get(&map, keys[j]) == expected[j], "key %d at step %d", j, step);
            count += expected[j] != NULL;
        }
        assert_that(map.count == count, "the count at step %d", step);
    }
}

TEST(names_are_found_by_content_under_churn)
{
    CLEANUP(hashmap_done) Hashmap map = { 0 };
    static char names[KEYS][24];
    void *expected[KEYS] = { 0 };

    for (int i = 1; i < KEYS; i++)
        snprintf(names[i], sizeof names[i], "%*d", i % 20, i);
    for (int step = 0; step < STEPS; step++) {
        int64_t i = random_range(0, KEYS - 1);
        char copy[sizeof names[0]];

        memcpy(copy, names[i], sizeof copy);
        assert_that(hashmap_get_name(&map, copy) == expected[i], "\"%s\" at step %d", copy, step);
        expected[i] = random_range(0, 2) ? names[i] : NULL;
        if (expected[i])
            assert_that(hashmap_put_name(&map, names[i], names[i]) == 0, "out of memory");
        else
            hashmap_remove_name(&map, copy);
    }
}

TEST(a_loop_visits_each_value_once)
{
    CLEANUP(hashmap_done) Hashmap map = { 0 };
    int visits[KEYS] = { 0 }, *value;

    for (int i = 0; i < KEYS; i++)
        assert_that(hashmap_put(&map, (uint64_t)i, &visits[i]) == 0, "out of memory");
    HASHMAP_FOREACH (value, &map)
        (*value)++;
    for (int i = 0; i < KEYS; i++)
        assert_that(visits[i] == 1, "value %d was visited %d times", i, visits[i]);
}

TEST(keys_that_come_and_go_do_not_grow_the_map)
{
    CLEANUP(hashmap_done) Hashmap map = { 0 };

    for (uint64_t key = 4; key < STEPS; key++) {
        assert_that(hashmap_put(&map, key, &map) == 0, "out of memory");
        hashmap_remove(&map, key - 4);
    }
    ck_assert_uint_eq(map.count, 4);
    ck_assert_uint_le(map.capacity, 16);
}

TEST(every_byte_affects_the_hash)
{
    unsigned char bytes[37];

    random_bytes(bytes, sizeof bytes);
    for (size_t i = 0; i < sizeof bytes; i++) {
        uint64_t before = hash_bytes(bytes, sizeof bytes);
        bytes[i]++;
        ck_assert_uint_ne(hash_bytes(bytes, sizeof bytes), before);
    }
}
