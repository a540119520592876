/* The one way to standard output, so that no failed write goes unnoticed. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Writes the text at once, and clears the buffer. Returns 0, -ENOMEM or -EIO. */
int output_flush(Buffer *text, Error *error);
