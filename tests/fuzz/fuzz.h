/* What the fuzz targets share. Each defines fuzz_one(), which aborts if something that should hold does not.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

/* The data is a private copy in a block of its own, with a terminator after it. */
void fuzz_one(char *data, size_t size);

typedef void FuzzPart(char *data, size_t size);

/* For a target with several parsers: the first byte chooses one, which gets the rest. */
void fuzz_choose(FuzzPart *const *parts, size_t count, char *data, size_t size);

/* Returns a new memfd with these contents, to be read from the start. */
int fuzz_file(const void *data, size_t size);

#define require(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
_Noreturn void fuzz_fail(const char *file, int line, const char *condition);

bool is_utf8(const char *text);

/* UTF-8 with no control character but those in `allowed`, and so safe on a terminal. */
bool is_printable(const char *text, const char *allowed);

bool is_json(const Buffer *buffer);

/* Unknown, or finite and not negative. */
bool is_figure(double value);
