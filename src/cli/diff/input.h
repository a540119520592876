/* A profile's file as bytes. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Packed or unpacked. The largest that memmond writes unpacks to 30 MB. */
enum {
    PROFILE_FILE_MAX_BYTES = 128 << 20
};

/* Appends the file, unpacked if it is gzipped. The error does not name it, and is never -EINVAL. */
int profile_file_read(const char *path, Buffer *contents, Error *error);
