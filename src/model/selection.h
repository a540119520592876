/* Chooses a view's stacks in two steps, since stacks that read the same must be merged before they are
 * ranked, and names are too costly to look up for all. Nothing can be added to the profile afterwards. */
#pragma once

#include "model/profile.h"

/* Keeps the stacks that may be among the first `limit`, and marks their locations as used. */
void profile_narrow(Profile *profile, HeapView view, size_t limit);

/* Likewise, but returns the stacks, to be freed, and leaves the profile's own for another view. There are
 * none when out of memory. */
StackList profile_narrow_copy(Profile *profile, HeapView view, size_t limit);

/* Once those have their symbols: leaves the view's stacks, largest first. Returns 0 or -ENOMEM. */
int profile_select(Profile *profile, HeapView view, size_t limit);

/* Leaves as used only what the selected stacks need. */
void profile_mark_selected(Profile *profile);
