#include "cli/replay/input.h"

#include <iconv.h>
#include <stdint.h>

#include "base/file.h"

static int convert_utf16(Buffer *text)
{
    size_t left = text->length, capacity = left / 2 * 3 + 1, room = capacity - 1;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");

    if ((intptr_t)converter == -1)
        return -errno;
    char *converted = calloc(1, capacity), *from = text->data, *to = converted;
    int r = !converted || iconv(converter, &from, &left, &to, &room) == SIZE_MAX ? -EILSEQ : 0;
    iconv_close(converter);
    buffer_done(text);
    *text = (Buffer){ .data = converted, .length = capacity - 1 - room, .capacity = capacity };
    return r;
}

const char *input_read(int fd, Buffer *storage, Error *error)
{
    int r = file_read_all(fd, INPUT_MAX_BYTES, storage);

    if (r == 0 && (skip_prefix(storage->data, "\xff\xfe") || skip_prefix(storage->data, "\xfe\xff")))
        r = convert_utf16(storage);
    if (r == 0 && strlen(storage->data) == storage->length)
        return skip_prefix(storage->data, "\ufeff") ?: storage->data;

    if (r == 0 || r == -EILSEQ)
        error_set(error, r, "this is not text; unpack or export the file, or save it as CSV in UTF-8");
    else if (r == -EFBIG)
        error_set(error, r, "larger than 1 GiB; give a shorter time, or fewer columns");
    else
        error_set(error, r, "cannot read: %s", strerror(-r));
    return NULL;
}
