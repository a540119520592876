/* Heap profiles, and the list of those who have one, as JSON. */
#pragma once

#include "model/model.h"
#include "model/profile.h"
#include "render/json.h"

/* A reply ends with the stack that takes it past this size, and says that it is truncated. */
enum {
    HEAP_JSON_MAX_BYTES = 16 << 20
};

/* Writes members into an object that the caller has opened. The stacks must have been selected for this view.
 */
void render_heap(Json *json, const Profile *profile, HeapView view);

/* Prometheus's HTTP service discovery. `address` is how the client reached us. */
void render_profile_targets(Json *json, const Model *model, const char *address);
