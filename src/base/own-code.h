/* Tells the user's own code from libraries, by names and paths alone. */
#pragma once

#include <stdbool.h>

/* The system's shared libraries, a language's standard library and packaged dependencies, and the small
 * functions in which programs wrap malloc(). `module` is a path, or the language of a frame that is not
 * native. */
bool code_is_library(const char *module, const char *function, const char *file);

/* Finds a stack's site. Start it at -1, and pass each frame of the user's own code, from the innermost, until
 * this returns true. */
bool site_consider(int *site, int index, bool has_file, bool is_native);
