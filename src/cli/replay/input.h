/* A file or pipe as UTF-8 text, in constant memory. A byte order mark is dropped, and one of UTF-16 is
 * obeyed: Excel, PowerShell and Grafana's "Download for Excel" write that. Errors set `error`. */
#pragma once

#include <iconv.h>

#include "base/buffer.h"
#include "base/error.h"

enum {
    INPUT_MAX_LINE = 64 * 1024
};

typedef struct Input {
    int fd;
    bool ended;
    bool utf16;
    iconv_t converter;
    char raw[16 * 1024]; /* read, and not yet decoded */
    size_t raw_length;
    Buffer text;
    size_t position; /* in `text`, of what has not been handed out */
    bool after_return;
} Input;

/* Start from `{ 0 }`, and call input_done() even if this fails. The descriptor stays the caller's. */
int input_open(Input *input, int fd, Error *error);
void input_done(Input *input);

/* The first kilobyte or more, without taking it. */
const char *input_peek(const Input *input);

/* Returns 1 and a line that may be altered, valid until the next call; or 0 at the end. Lines end in LF, CRLF
 * or CR. */
int input_read_line(Input *input, char **ret, Error *error);

/* In place of the lines: all of the text, which stays the input's. */
int input_read_all(Input *input, size_t max_bytes, const char **ret, Error *error);
