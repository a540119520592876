/* Reads the named frames of a table, with the care that table.h describes. */
#pragma once

#include "model/profile.h"
#include "wire/table.h"

/* Start from `{ 0 }`, and set the first three. */
typedef struct FrameNames {
    int fd;
    uid_t uid;
    const char *language;
    int module; /* in the profile, plus one. The profile also owns all texts */

    /* A copy of a NamedTable's functions. */
    const char *text;
    uint32_t text_bytes;
    TableFunction *functions;
    uint64_t *hashes; /* 0 until worked out */
    uint32_t count;

    /* Of any other table, the texts that have been read so far. */
    Hashmap text_by_node;
} FrameNames;

/* Only for a NamedTable. */
int frame_names_read(FrameNames *names, Profile *profile);
void frame_names_done(FrameNames *names);

/* As profile_node(), for a frame of the table. */
int frame_names_add_node(FrameNames *names, Profile *profile, uint32_t parent, uint64_t frame);

/* The most that the names of a table with this many nodes add to profile_bytes(). */
size_t frame_names_bytes(int fd, size_t nodes);
