/* Heap profiles, and the list of those who have one, as JSON. */
#pragma once

#include "model/model.h"
#include "model/profile.h"
#include "render/json.h"

/* Writes members into an object that the caller has opened. The stacks must have been selected for this view.
 * It ends with the stack that takes it past `max_bytes`, and then says that it is truncated. */
void render_heap(Json *json, const Profile *profile, HeapView view, size_t max_bytes);

/* Prometheus's HTTP service discovery. `address` is how the client reached us. */
void render_profile_targets(Json *json, const Model *model, const char *address);
