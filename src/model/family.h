/* Counts once the memory that processes share since a fork. Add the tables of a family one after another.
 *
 * For each stack, what any one member has inherited or could have left to a child is there at least once. The
 * parents that are present hold a part of that as their own, and the rest is added when the family ends. */
#pragma once

#include "model/profile.h"

void family_begin_table(Profile *profile, uint64_t family);

/* What is live at a site of the table in hand. An inherited amount is not yet in the stack, but is in the
 * profile's total. */
void family_add_inherited(Profile *profile, Stack *stack, Amount live);
void family_add_parents(Profile *profile, Stack *stack, Amount live);

void family_end(Profile *profile);
