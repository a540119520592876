#include <stdio.h>

#include "harness.h"
#include "runtime/go/listing.h"
#include "runtime/runtimes.h"
#include "runtime/table.h"

enum {
    FUNCTIONS = 40
};

static Profile *read_profile(int fd)
{
    Profile *profile = profile_new();
    TableFile file;
    Error error;

    ck_assert_int_eq(table_check(fd, &file, &error), 0);
    ck_assert_int_eq(table_add_to_profile(&file, profile, NULL, NULL), 0);
    return profile;
}

static uint32_t site_of(Feed *feed, unsigned function, unsigned marks)
{
    char name[16];

    snprintf(name, sizeof name, "f%u", function);
    return feed_site(
        feed, feed_frame(feed, 0, TABLE_MODULE_FUNCTION, &(SourceLine){ name, "a.go", function }), marks);
}

TEST(the_table_shows_the_latest_listing_and_its_counts_only_rise)
{
    RuntimeState state = { .type = &go_runtime };
    Feed *feed = feed_get(&state);
    double live[2][FUNCTIONS] = { { 0 } }, born = 0;
    CLEANUP(closep) int fd = -1;

    for (int round = 0; round < 100; round++) {
        bool is_mapped = random_range(0, 1);
        double now_born = 0, now_live = 0;
        const Location *location;

        feed_begin(feed);
        for (unsigned i = 0; i < FUNCTIONS; i++)
            if ((live[is_mapped][i] = (double)(random_range(0, 2) * random_range(0, 1000000))) > 0)
                feed_add(feed, site_of(feed, i, is_mapped ? TABLE_MARK_MAPPED : 0),
                         (Amount){ (double)random_range(0, 1000), 1 }, (Amount){ live[is_mapped][i], 1 });
        feed_end(feed, &(Listing){ is_mapped, .is_cumulative = random_range(0, 1) });
        fd = round == 0 ? feed_take_table(feed) : fd;

        CLEANUP(profile_freep) Profile *profile = read_profile(fd);
        for (const Stack *stack = profile->stacks.items;
             stack < profile->stacks.items + profile->stacks.count; stack++)
            STACK_FOREACH (location, profile, stack) {
                assert_that(stack_live(stack).bytes ==
                                live[stack->marks != 0][location->symbol->lines[0].line],
                            "round %d", round);
                now_born += stack->born.bytes;
                now_live += stack_live(stack).bytes;
            }
        assert_that(now_born >= born && now_live == profile->live_bytes, "round %d", round);
        born = now_born;
    }
    ck_assert(!table_is_abandoned(fd));
    feed_drop(&state);
    ck_assert(table_is_abandoned(fd));
}

TEST(stacks_that_find_no_room_still_count)
{
    RuntimeState state = { .type = &node_runtime };
    Feed *feed = feed_get(&state);
    const unsigned count = 20000;

    feed_begin(feed);
    for (unsigned i = 0; i < count; i++) {
        uint32_t node = feed_frame(feed, 0, TABLE_MODULE_FUNCTION, &(SourceLine){ "f", "a.js", i / 128 });

        node = feed_frame(feed, node, TABLE_MODULE_FUNCTION, &(SourceLine){ "g", "a.js", i % 128 });
        feed_add(feed, feed_site(feed, node, 0), (Amount){ 0, 0 }, (Amount){ 10, 0 });
    }
    feed_end(feed, &(Listing){ .is_mapped = false });

    CLEANUP(closep) int fd = feed_take_table(feed);
    CLEANUP(profile_freep) Profile *profile = read_profile(fd);
    ck_assert(feed_is_crowded(feed) && profile->dropped_samples > 0);
    ck_assert_double_eq(profile->live_bytes, 10.0 * count);
    feed_drop(&state);
}

TEST(any_bytes_from_the_helper_leave_a_sound_table)
{
    RuntimeState state = { .type = &go_runtime };
    CLEANUP(bucket_sites_done) BucketSites sites = { 0 };
    CLEANUP(closep) int fd = -1;

    for (int round = 0; round < 300; round++) {
        CLEANUP(buffer_done) Buffer entries = { 0 };
        char bytes[200];

        for (int i = 0; i < 4; i++) {
            GoEntry entry;

            random_bytes(&entry, sizeof entry);
            entry.bucket = random_range(0, 3) == 0 ? GO_CROWD : entry.bucket % (GO_NAMED_BUCKETS + 100);
            entry.frames %= 4;
            random_bytes(bytes, sizeof bytes);
            buffer_append(&entries, &entry, sizeof entry);
            buffer_append(&entries, bytes, (size_t)random_range(0, sizeof bytes));
        }
        go_listing_enter(feed_get(&state), &sites, &entries,
                         (Listing){ .is_cumulative = true, .sample_bytes = 512 });
        fd = round == 0 ? feed_take_table(state.feed) : fd;

        CLEANUP(profile_freep) Profile *profile = read_profile(fd);
        assert_that(isfinite(profile->live_bytes) && profile->live_bytes >= 0, "round %d", round);
    }
    feed_drop(&state);
}
