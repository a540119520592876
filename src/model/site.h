/* Finds the user's own code in the stacks of a profile. */
#pragma once

#include "model/profile.h"

/* By the rules of base/own-code.h. */
bool line_is_library(const char *module, const SourceLine *line);

/* The index of the innermost line that is not, counting those that are inlined; or -1. */
int stack_find_own_line(const Profile *profile, const Stack *stack);

const SourceLine *location_line(const Location *location, size_t index);
