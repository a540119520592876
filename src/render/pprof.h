/* A heap profile as pprof's protocol buffer, not yet gzipped. */
#pragma once

#include "base/buffer.h"
#include "model/profile.h"

/* For VIEW_ALL it has the four values of a Go heap profile, and `allocs` says which a viewer shows first. For
 * another view it has that view's objects and bytes. Returns 0 or -ENOMEM. */
int pprof_render(const Profile *profile, HeapView view, bool allocs, Buffer *output);
