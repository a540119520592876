/* Tells the user's own code from libraries, by names and paths alone. */
#pragma once

#include "model/profile.h"

/* The system's shared libraries, a language's standard library and packaged dependencies, and the small
 * functions in which programs wrap malloc(). `module` is a path, or the language of a named frame. */
bool line_is_library(const char *module, const SourceLine *line);

/* The index of the innermost line that is not, counting those that are inlined; or -1. */
int stack_find_own_line(const Profile *profile, const Stack *stack);

const SourceLine *location_line(const Location *location, size_t index);
