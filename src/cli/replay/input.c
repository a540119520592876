#include "cli/replay/input.h"

#include <errno.h>
#include <stdint.h>

#include "base/units.h"

enum {
    PEEK_BYTES = 1024
};

static int read_raw(Input *input, Error *error)
{
    ssize_t length = TEMP_FAILURE_RETRY(
        read(input->fd, input->raw + input->raw_length, sizeof input->raw - input->raw_length));

    if (length < 0)
        return error_set(error, -EIO, "cannot read: %m");
    input->raw_length += (size_t)length;
    input->ended = length == 0;
    return 0;
}

static void drop_raw(Input *input, size_t length)
{
    input->raw_length -= length;
    memmove(input->raw, input->raw + length, input->raw_length);
}

/* Moves what it can from `raw` to `text`. Half a character waits for the next read. */
static int decode(Input *input, Error *error)
{
    char converted[sizeof input->raw / 2 * 3];
    char *from = input->raw, *to = converted;
    size_t left = input->raw_length, room = sizeof converted;

    if (!input->utf16) {
        buffer_append(&input->text, from, left);
        left = 0;
    } else if (iconv(input->converter, &from, &left, &to, &room) == SIZE_MAX &&
               (errno != EINVAL || input->ended)) {
        return error_set(error, -EBADMSG, "damaged UTF-16; save the file again, as UTF-8");
    }
    buffer_append(&input->text, converted, (size_t)(to - converted));
    drop_raw(input, input->raw_length - left);
    return input->text.failed ? error_set(error, -ENOMEM, "out of memory") : 0;
}

static int read_more(Input *input, Error *error)
{
    Buffer *text = &input->text;

    if (input->position > 0) {
        text->length -= input->position;
        memmove(text->data, text->data + input->position, text->length + 1);
        input->position = 0;
    }
    int r = read_raw(input, error);
    return r < 0 ? r : decode(input, error);
}

int input_open(Input *input, int fd, Error *error)
{
    int r = 0;

    input->fd = fd;
    while (r >= 0 && !input->ended && input->raw_length < PEEK_BYTES)
        r = read_raw(input, error);
    if (r < 0)
        return r;

    if (memcmp(input->raw, "\xef\xbb\xbf", 3) == 0) {
        drop_raw(input, 3);
    } else if (memcmp(input->raw, "\xff\xfe", 2) == 0 || memcmp(input->raw, "\xfe\xff", 2) == 0) {
        input->converter = iconv_open("UTF-8", "UTF-16");
        input->utf16 = (intptr_t)input->converter != -1;
        if (!input->utf16)
            return error_set(error, -EBADMSG, "this system cannot convert UTF-16; save the file as UTF-8");
    }
    return decode(input, error);
}

void input_done(Input *input)
{
    if (input->utf16)
        iconv_close(input->converter);
    buffer_done(&input->text);
}

const char *input_peek(const Input *input)
{
    return buffer_text(&input->text);
}

static int reject_binary(Error *error)
{
    return error_set(error, -EBADMSG, "this is not text; unpack the file, or save it as CSV in UTF-8");
}

int input_read_line(Input *input, char **ret, Error *error)
{
    for (;;) {
        char *line = input->text.data + input->position;
        size_t left = input->text.length - input->position;

        if (input->after_return && left > 0) {
            input->after_return = false;
            input->position += *line == '\n';
            continue;
        }

        size_t length = strcspn(line, "\r\n");
        if (length > INPUT_MAX_LINE)
            return error_set(error, -EBADMSG, "the line is longer than %d bytes", INPUT_MAX_LINE);
        if (length < left && line[length] == '\0')
            return reject_binary(error);
        if (length < left || input->ended) {
            input->after_return = line[length] == '\r';
            input->position += MIN(length + 1, left);
            line[length] = '\0';
            *ret = line;
            return left > 0;
        }

        int r = read_more(input, error);
        if (r < 0)
            return r;
    }
}

int input_read_all(Input *input, size_t max_bytes, const char **ret, Error *error)
{
    while (!input->ended && input->text.length <= max_bytes) {
        int r = read_more(input, error);
        if (r < 0)
            return r;
    }
    if (input->text.length > max_bytes)
        return error_set(error, -EFBIG, "larger than %s; ask for one series, or give it as CSV",
                         format_size(max_bytes).text);
    if (strlen(input->text.data) < input->text.length)
        return reject_binary(error);
    *ret = input->text.data;
    return 0;
}
