#include "cli/output/output.h"

#include <errno.h>
#include <stdio.h>

int output_flush(Buffer *text, Error *error)
{
    if (text->failed)
        return error_set(error, -ENOMEM, "out of memory");
    if (fwrite(buffer_text(text), 1, text->length, stdout) != text->length || fflush(stdout) != 0)
        return error_set(error, -EIO, "cannot write to standard output: %m");
    buffer_clear(text);
    return 0;
}
