#include "history/points.h"

/* Far above any time or size, and so far below 2^63 that no sum of two overflows. */
#define MAX_VALUE (INT64_C(1) << 55)

void points_done(Points *points)
{
    free(points->items);
    *points = (Points){ 0 };
}

static bool is_absent(const Point *point)
{
    return point->high_kib == ABSENT;
}

static void widen(Point *point, const Point *other)
{
    point->low_kib = is_absent(point) ? other->low_kib : MIN(point->low_kib, other->low_kib);
    point->high_kib = MAX(point->high_kib, other->high_kib);
}

void points_add(Points *points, Point point)
{
    Point *last = points->count > 0 ? &points->items[points->count - 1] : NULL;

    if (last && last->low_kib == point.low_kib && last->high_kib == point.high_kib)
        return;
    if (last && point.tick <= last->tick && !is_absent(&point)) {
        widen(last, &point);
        return;
    }
    if (last)
        point.tick = MAX(point.tick, last->tick + 1);
    if ((!last || points->count == points->capacity) &&
        array_reserve(&points->items, &points->capacity, points->count + 1, sizeof point) < 0)
        points->failed = true;
    else
        points->items[points->count++] = point;
}

void points_thin(Points *points, Tick step)
{
    Point *items = points->items;
    size_t kept = 0;

    for (size_t first = 0, end = 1; first < points->count; first = end++) {
        Point merged = items[first];
        Tick slot = merged.tick / step;

        while (!is_absent(&merged) && end < points->count && !is_absent(&items[end]) &&
               items[end].tick / step == slot)
            end++;
        /* A last point that holds for long stays apart, or a spike before it would seem to last as long. */
        if (end - first > 1 && (end == points->count || items[end].tick / step > slot + 1))
            end--;
        for (size_t i = first + 1; i < end; i++)
            widen(&merged, &items[i]);
        items[kept++] = merged;
    }
    points->count = kept;
}

void varint_append(Buffer *output, uint64_t value)
{
    unsigned char bytes[10];
    size_t length = 0;

    for (; value >= 0x80; value >>= 7)
        bytes[length++] = (unsigned char)(value | 0x80);
    bytes[length++] = (unsigned char)value;
    buffer_append(output, bytes, length);
}

bool varint_read(Bytes *bytes, uint64_t *ret)
{
    uint64_t value = 0;

    for (int shift = 0; shift < 63 && bytes->next < bytes->end; shift += 7) {
        value |= (uint64_t)(*bytes->next & 0x7f) << shift;
        if (*bytes->next++ < 0x80) {
            *ret = value;
            return true;
        }
    }
    return false;
}

static void append_change(Buffer *output, int64_t *value, int64_t next)
{
    varint_append(output, next >= *value ? 2 * (uint64_t)(next - *value) : 2 * (uint64_t)(*value - next) - 1);
    *value = next;
}

static bool read_change(Bytes *bytes, int64_t *value)
{
    uint64_t code = 0;

    if (!varint_read(bytes, &code))
        return false;
    *value += code % 2 ? -(int64_t)(code / 2) - 1 : (int64_t)(code / 2);
    return *value > -MAX_VALUE && *value < MAX_VALUE;
}

void points_encode(const Points *points, Tick origin, Buffer *output)
{
    int64_t low = 0;

    for (size_t i = 0; i < points->count; i++) {
        const Point *point = &points->items[i];

        append_change(output, &origin, point->tick);
        varint_append(output, is_absent(point) ? 0 : (uint64_t)(point->high_kib - point->low_kib) + 1);
        if (!is_absent(point))
            append_change(output, &low, point->low_kib);
    }
    output->failed |= points->failed;
}

bool points_decode(Points *points, Tick origin, Bytes block)
{
    uint64_t spread = 0;
    int64_t low = 0;

    while (block.next < block.end) {
        if (!read_change(&block, &origin) || !varint_read(&block, &spread) || spread >= MAX_VALUE ||
            (spread > 0 && (!read_change(&block, &low) || low < 0)))
            return false;
        points_add(points, spread > 0 ? (Point){ origin, low, low + (int64_t)spread - 1 }
                                      : (Point){ origin, ABSENT, ABSENT });
    }
    return true;
}
