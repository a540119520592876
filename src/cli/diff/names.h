/* Names without the parts that change from one build to the next. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

/* Appends a function's or a type's name, less a compiler's suffixes, hashes and serial numbers. */
void append_lasting_name(Buffer *output, const char *name, bool is_native);
