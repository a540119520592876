#include "render/stream.h"

#include <errno.h>

void *stream_new(size_t size, bool write_piece(Stream *), size_t piece_bytes)
{
    CLEANUP(freep) Stream *stream = calloc(1, size);

    if (!stream || array_reserve(&stream->pending.data, &stream->pending.capacity, piece_bytes, 1) < 0)
        return NULL;
    stream->write_piece = write_piece;
    stream->json.output = &stream->pending;
    return TAKE_POINTER(stream);
}

void stream_free(Stream *stream)
{
    if (stream)
        buffer_done(&stream->pending);
    free(stream);
}

ssize_t stream_read(Stream *stream, char *output, size_t size)
{
    Buffer *pending = &stream->pending;
    size_t written = 0;

    while (!pending->failed) {
        size_t piece = MIN(size - written, pending->length - stream->sent);

        memcpy(output + written, buffer_text(pending) + stream->sent, piece);
        written += piece;
        stream->sent += piece;
        if (written == size || stream->ended)
            return (ssize_t)written;
        buffer_clear(pending);
        stream->sent = 0;
        stream->ended = !stream->write_piece(stream);
    }
    return -ENOMEM;
}
