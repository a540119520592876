/* The files of src/web, which the build embeds gzipped. They cost no memory until someone asks for one. */
#pragma once

#include "http/request.h"

typedef struct Asset {
    const char *name;
    const char *etag;
    const unsigned char *packed;
    size_t packed_size;
    size_t size;
} Asset;

/* Made by scripts/embed. The last has no name. */
extern const Asset assets[];

const Asset *asset_find(const char *name);

/* Fills an empty buffer. Returns 0 or -ENOMEM. */
int asset_unpack(const Asset *asset, Buffer *output);

/* Answers for / and /assets/NAME. Returns false if the path names no asset. */
bool assets_reply(const Request *request, Outcome *ret);
