/* A file or pipe as text. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#define INPUT_MAX_BYTES ((size_t)1 << 30)

/* Returns all of the text, which `storage` owns, or NULL with `error` set. A byte order mark is dropped, and
 * one of UTF-16 is obeyed: Excel, PowerShell and Grafana's "Download for Excel" write that. */
const char *input_read(int fd, Buffer *storage, Error *error);
