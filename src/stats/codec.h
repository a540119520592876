/* Turns state into bytes and back. One function lists a struct's members for both directions, so the two
 * cannot drift apart. Numbers are little-endian, and floating point is IEEE 754. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct Codec {
    unsigned char *data;
    size_t size;
    size_t position;
    bool reading;
    bool failed; /* out of room, or a value is impossible; it stays set */
} Codec;

void codec_bytes(Codec *codec, void *bytes, size_t length);
void codec_u8(Codec *codec, uint8_t *value);
void codec_u32(Codec *codec, uint32_t *value);
void codec_u64(Codec *codec, uint64_t *value);
void codec_bool(Codec *codec, bool *value);

/* NAN fails. */
void codec_float(Codec *codec, float *value);
void codec_double(Codec *codec, double *value);

static inline void codec_require(Codec *codec, bool condition)
{
    codec->failed |= !condition;
}
