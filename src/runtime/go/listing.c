#include "runtime/go/listing.h"

#include <math.h>
#include <stdio.h>

/* In place of a site, for frames that the feed had no room for. */
#define NO_ROOM UINT16_MAX

typedef struct Cursor {
    const char *next;
    const char *end;
} Cursor;

void bucket_sites_done(BucketSites *sites)
{
    free(sites->items);
    *sites = (BucketSites){ 0 };
}

void bucket_sites_note_known(const BucketSites *sites, GoRequest *request)
{
    for (size_t i = 0; i < sites->count; i++)
        request->has_frames[i / 8] |= (uint8_t)((sites->items[i] != 0) << i % 8);
}

static bool take(Cursor *cursor, void *ret, size_t size)
{
    if ((size_t)(cursor->end - cursor->next) < size)
        return false;
    memcpy(ret, cursor->next, size);
    cursor->next += size;
    return true;
}

/* A Buffer ends in a terminator. */
static const char *take_text(Cursor *cursor)
{
    const char *text = cursor->next;

    cursor->next += MIN(strlen(text) + 1, (size_t)(cursor->end - text));
    return text;
}

static SourceLine take_frame(Cursor *cursor)
{
    SourceLine line = { .line = 0 };

    take(cursor, &line.line, sizeof line.line);
    line.function = take_text(cursor);
    line.file = take_text(cursor);
    return line;
}

/* The go statement is the line to mend, and the function that they run is their type. */
static void enter_crowd(Feed *feed, const GoEntry *entry, Cursor *cursor)
{
    Amount live = { entry->allocated * entry->object_bytes, entry->allocated };
    SourceLine starter = { "", "", 0 }, function = { "", "", 0 };
    char type[TABLE_NAME_SIZE];
    uint32_t node = 0;

    if (entry->frames == 2) {
        starter = take_frame(cursor);
        function = take_frame(cursor);
    }
    if (starter.function[0])
        node = feed_frame(feed, node, TABLE_MODULE_FUNCTION, &starter);
    snprintf(type, sizeof type, "goroutine%s%s", function.function[0] ? " " : "", function.function);
    node = feed_frame(feed, node, TABLE_MODULE_TYPE, &(SourceLine){ type, "", 0 });
    feed_add(feed, feed_site(feed, node, TABLE_MARK_MAPPED), (Amount){ 0, 0 }, live);
}

static void enter_frames(Feed *feed, BucketSites *sites, const GoEntry *entry, Cursor *cursor)
{
    uint32_t node = 0;

    for (size_t i = 0; i < entry->frames; i++) {
        SourceLine line = take_frame(cursor);

        node = feed_frame(feed, node, TABLE_MODULE_FUNCTION, &line);
    }
    if (entry->bucket >= GO_NAMED_BUCKETS ||
        array_reserve(&sites->items, &sites->capacity, entry->bucket + 1, sizeof *sites->items) < 0)
        return;
    while (sites->count <= entry->bucket)
        sites->items[sites->count++] = 0;

    uint32_t site = feed_site(feed, node, entry->is_cut ? TABLE_MARK_CUT : 0);
    sites->items[entry->bucket] = (uint16_t)(site < NO_ROOM ? site + 1 : NO_ROOM);
}

/* A sample stands for itself divided by its chance, as in Go's own tools. */
static void enter_bucket(Feed *feed, const BucketSites *sites, const GoEntry *entry, double sample_bytes)
{
    uint16_t known = entry->bucket < sites->count ? sites->items[entry->bucket] : 0;
    double each =
        sample_bytes > 1 && entry->object_bytes > 0 ? -1 / expm1(-entry->object_bytes / sample_bytes) : 1;
    double allocated = each * entry->allocated, live = each * (entry->allocated - entry->freed);

    /* One whose frames are still to come must not count as having been freed by a stack without any. */
    if (known != 0 || entry->bucket >= GO_NAMED_BUCKETS)
        feed_add(feed, known == 0 || known == NO_ROOM ? FEED_FULL : known - 1U,
                 (Amount){ allocated * entry->object_bytes, allocated },
                 (Amount){ live * entry->object_bytes, live });
}

/* The goroutines come first. */
void go_listing_enter(Feed *feed, BucketSites *sites, const Buffer *entries, Listing listing)
{
    Cursor cursor = { buffer_text(entries), buffer_text(entries) + entries->length };
    GoEntry entry;
    bool has_entry = take(&cursor, &entry, sizeof entry);

    feed_begin(feed);
    for (; has_entry && entry.bucket == GO_CROWD; has_entry = take(&cursor, &entry, sizeof entry))
        enter_crowd(feed, &entry, &cursor);
    feed_end(feed, &(Listing){ true, true, false, 0, listing.sample_bytes, listing.attach_unix_time });

    feed_begin(feed);
    for (; has_entry; has_entry = take(&cursor, &entry, sizeof entry)) {
        if (entry.has_frames)
            enter_frames(feed, sites, &entry, &cursor);
        enter_bucket(feed, sites, &entry, listing.sample_bytes);
        listing.samples += entry.allocated;
    }
    feed_end(feed, &listing);
}
