#include "harness.h"
#include "history/points.h"
#include "model/track.h"

static Points random_points(void)
{
    Points points = { 0 };
    Tick tick = random_range(0, INT64_C(1) << 38);

    for (int64_t count = random_range(1, 300); count > 0; count--) {
        int64_t low = random_range(0, INT64_C(1) << random_range(0, 40));

        tick += random_range(1, INT64_C(1) << random_range(1, 16));
        points_add(&points, random_range(0, 20) == 0 ? (Point){ tick, ABSENT, ABSENT }
                                                     : (Point){ tick, low, low + random_range(0, 1000) });
    }
    return points;
}

static const Point *point_at(const Points *points, Tick tick)
{
    size_t i = 0;

    while (i + 1 < points->count && points->items[i + 1].tick <= tick)
        i++;
    return &points->items[i];
}

static Bytes bytes_of(const Buffer *block)
{
    return (Bytes){ (const unsigned char *)block->data, (const unsigned char *)block->data + block->length };
}

TEST(points_come_back_from_their_block_and_thinning_keeps_every_extreme_and_gap)
{
    for (int trial = 0; trial < 200; trial++) {
        CLEANUP(points_done) Points points = random_points(), copy = { 0 };
        CLEANUP(buffer_done) Buffer block = { 0 };
        Tick origin = random_range(0, INT64_C(1) << 38), step = random_range(1, 100000);

        points_encode(&points, origin, &block);
        ck_assert(points_decode(&copy, origin, bytes_of(&block)));
        ck_assert_uint_eq(copy.count, points.count);
        ck_assert_mem_eq(copy.items, points.items, points.count * sizeof(Point));

        points_thin(&copy, step);
        for (const Point *point = points.items; point < points.items + points.count; point++) {
            const Point *thin = point_at(&copy, point->tick),
                        *later = point_at(&copy, point->tick + 2 * step);

            assert_that(thin->low_kib <= point->low_kib && thin->high_kib >= point->high_kib &&
                            (thin->high_kib == ABSENT) == (point->high_kib == ABSENT),
                        "a point is lost");
            assert_that(later != thin ||
                            thin->high_kib == point_at(&points, point->tick + 2 * step)->high_kib,
                        "a spike outlasts two steps");
        }
    }
}

TEST(any_bytes_are_refused_or_give_points_in_order)
{
    for (int trial = 0; trial < 5000; trial++) {
        CLEANUP(points_done) Points points = { 0 };
        unsigned char bytes[40];

        random_bytes(bytes, sizeof bytes);
        points_decode(&points, 1000, (Bytes){ bytes, bytes + random_range(0, sizeof bytes) });
        for (size_t i = 1; i < points.count; i++)
            assert_that(points.items[i - 1].tick < points.items[i].tick &&
                            points.items[i].low_kib <= points.items[i].high_kib,
                        "out of order");
    }
}

TEST(each_sample_lies_in_a_narrow_segment_whenever_that_is_flushed)
{
    double samples[2000], bytes = 100 << 20;
    Segments segments = { 0 };
    Track track = { 0 };

    for (size_t i = 0; i < ARRAY_SIZE(samples); i++) {
        bytes = fmax(bytes + (random_range(0, 2) ? 0 : random_normal(0, random_range(0, 30) ? 1e5 : 1e8)), 0);
        track_sample(&track, 1, (double)i, samples[i] = bytes, &segments);
        if (random_range(0, 20) == 0)
            track_flush(&track, 1, &segments);
    }
    track_close(&track, 1, INFINITY, &segments);
    ck_assert_uint_lt(4 * segments.count, ARRAY_SIZE(samples));
    for (size_t i = 0, at = 0; i < ARRAY_SIZE(samples); i++) {
        while (segments.items[at + 1].time <= (double)i)
            at++;

        const Segment *segment = &segments.items[at];
        assert_that(segment->low_bytes <= samples[i] && samples[i] <= segment->high_bytes &&
                        segment->high_bytes - segment->low_bytes <= fmax(0.03 * samples[i], 1 << 20),
                    "sample %zu", i);
    }
    free(segments.items);
}
