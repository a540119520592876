/* Heap profiles, and the list of those who have one, as JSON. */
#pragma once

#include "model/model.h"
#include "model/profile.h"
#include "model/viewer.h"
#include "render/stream.h"

/* More than a frame takes, even if every byte of its names must be escaped. */
enum {
    HEAP_STREAM_BYTES = 80 << 10
};

/* Writes members into an object that the caller has opened. The stacks must have been selected for this view.
 * It ends with the stack that takes it past `max_bytes`, and then says that it is truncated. */
void render_heap(Json *json, const Profile *profile, HeapView view, size_t max_bytes);

/* The same as a whole reply. The profile must outlive the stream, and `withheld` may be NULL. Returns NULL
 * when out of memory. */
Stream *heap_stream_new(const Profile *profile, HeapView view, bool as_tree, bool symbols_pending,
                        const char *withheld);

/* Prometheus's HTTP service discovery. `address` is how the client reached us. It includes those whose stacks
 * the viewer may not see, so that a scraper fails aloud. */
void render_profile_targets(Json *json, const Model *model, const Viewer *viewer, const char *address);
