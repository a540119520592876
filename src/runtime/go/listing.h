/* Enters what the helper has read of a Go program's profile in a feed. */
#pragma once

#include "helper/operations/go.h"
#include "runtime/feed.h"

/* The site of each bucket whose frames have come. It goes with one feed. Start from `{ 0 }`. */
typedef struct BucketSites {
    uint16_t *items; /* plus one */
    size_t count;
    size_t capacity;
} BucketSites;

void bucket_sites_done(BucketSites *sites);
void bucket_sites_note_known(const BucketSites *sites, GoRequest *request);

/* `listing` has all but the samples, and says nothing of mappings. */
void go_listing_enter(Feed *feed, BucketSites *sites, const Buffer *entries, Listing listing);
