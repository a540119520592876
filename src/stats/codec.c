#include "stats/codec.h"

#include <endian.h>
#include <math.h>
#include <string.h>

void codec_bytes(Codec *codec, void *bytes, size_t length)
{
    codec->failed |= length > codec->size - codec->position;
    if (codec->failed)
        return;
    if (codec->reading)
        memcpy(bytes, codec->data + codec->position, length);
    else
        memcpy(codec->data + codec->position, bytes, length);
    codec->position += length;
}

void codec_u8(Codec *codec, uint8_t *value)
{
    codec_bytes(codec, value, sizeof *value);
}

void codec_u32(Codec *codec, uint32_t *value)
{
    uint32_t stored = htole32(*value);

    codec_bytes(codec, &stored, sizeof stored);
    *value = le32toh(stored);
}

void codec_u64(Codec *codec, uint64_t *value)
{
    uint64_t stored = htole64(*value);

    codec_bytes(codec, &stored, sizeof stored);
    *value = le64toh(stored);
}

void codec_bool(Codec *codec, bool *value)
{
    uint8_t stored = *value;

    codec_u8(codec, &stored);
    codec_require(codec, stored <= 1);
    *value = stored;
}

void codec_float(Codec *codec, float *value)
{
    uint32_t bits;

    memcpy(&bits, value, sizeof bits);
    codec_u32(codec, &bits);
    memcpy(value, &bits, sizeof bits);
    codec_require(codec, !isnan(*value));
}

void codec_double(Codec *codec, double *value)
{
    uint64_t bits;

    memcpy(&bits, value, sizeof bits);
    codec_u64(codec, &bits);
    memcpy(value, &bits, sizeof bits);
    codec_require(codec, !isnan(*value));
}
