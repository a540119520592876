/* Reads DWARF's encodings from a bounded buffer. A read that does not fit gives 0 and marks the reader as
 * failed, as do all after it, so a caller need only check at the end. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef struct Reader {
    const uint8_t *next;
    size_t left;
    bool failed;
} Reader;

static inline void reader_fail(Reader *reader)
{
    reader->left = 0;
    reader->failed = true;
}

/* Splits off the next `size` bytes. */
static inline Reader reader_take(Reader *reader, uint64_t size)
{
    if (reader->failed || size > reader->left) {
        reader_fail(reader);
        return *reader;
    }

    Reader part = { .next = reader->next, .left = size };
    reader->next += size;
    reader->left -= size;
    return part;
}

/* The part of the buffer from `address` on. */
static inline Reader reader_from(Reader reader, uintptr_t address)
{
    reader_take(&reader, address - (uintptr_t)reader.next);
    return reader;
}

/* A little-endian number of at most 8 bytes. */
static inline uint64_t reader_unsigned(Reader *reader, size_t size)
{
    Reader part = reader_take(reader, size);
    uint64_t value = 0;

    if (!part.failed)
        memcpy(&value, part.next, size);
    return value;
}

static inline uint8_t reader_byte(Reader *reader)
{
    return (uint8_t)reader_unsigned(reader, 1);
}

/* Signed numbers come back in two's complement, so that sums and products of bad input merely wrap. */
static inline uint64_t reader_leb128(Reader *reader, bool is_signed)
{
    uint64_t value = 0;

    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = reader_byte(reader);

        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte & 0x80)
            continue;
        if (is_signed && (byte & 0x40) && shift + 7 < 64)
            value |= UINT64_MAX << (shift + 7);
        return value;
    }
    reader_fail(reader);
    return 0;
}

static inline uint64_t reader_uleb(Reader *reader)
{
    return reader_leb128(reader, false);
}

static inline uint64_t reader_sleb(Reader *reader)
{
    return reader_leb128(reader, true);
}
