/* A reply that is written a piece at a time, as its reader takes it, so that its size costs no memory. */
#pragma once

#include <sys/types.h>

#include "render/json.h"

typedef struct Stream Stream;

/* The first member of one block from malloc(). */
struct Stream {
    bool (*write_piece)(Stream *stream); /* to `json`; returns false with the last */
    Json json;
    Buffer pending;
    size_t sent; /* of `pending` */
    bool ended;
};

/* `piece_bytes` is more than any piece takes, so that a reply which has begun needs no more memory. Returns
 * zeros after the Stream, or NULL. */
void *stream_new(size_t size, bool write_piece(Stream *), size_t piece_bytes);
void stream_free(Stream *stream);

/* Returns how many bytes it wrote, 0 at the end, or -ENOMEM. */
ssize_t stream_read(Stream *stream, char *output, size_t size);
