#include "cli/diff/input.h"

#include <zlib.h>

DEFINE_CLEANUP(gzFile, gzclose)

int profile_file_read(const char *path, Buffer *contents, Error *error)
{
    CLEANUP(gzclosep) gzFile file = gzopen(path, "re");
    char chunk[32 << 10];
    int length, status;

    if (!file)
        return error_set(error, -EIO, "cannot open it: %m");
    while ((length = gzread(file, chunk, sizeof chunk)) > 0) {
        if (contents->length + (size_t)length > PROFILE_FILE_MAX_BYTES ||
            gzoffset(file) > PROFILE_FILE_MAX_BYTES)
            return error_set(error, -EFBIG, "it %s more than the limit of %d MiB",
                             gzdirect(file) ? "is" : "unpacks to", PROFILE_FILE_MAX_BYTES >> 20);
        buffer_append(contents, chunk, (size_t)length);
        if (contents->failed)
            return error_set(error, -ENOMEM, "out of memory");
    }
    gzerror(file, &status);
    if (status == Z_ERRNO)
        return error_set(error, -EIO, "cannot read it: %m");
    if (status == Z_MEM_ERROR)
        return error_set(error, -ENOMEM, "out of memory");
    if (status == Z_BUF_ERROR)
        return error_set(error, -EBADMSG, "it is cut short: its gzip data ends too soon");
    return status == Z_OK ? 0 : error_set(error, -EBADMSG, "its gzip data is damaged");
}
