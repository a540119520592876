/* Reads what a JVM's table has beyond a native one, with the care that table.h describes. */
#pragma once

#include "model/profile.h"
#include "wire/jvm.h"

/* Returns -EAGAIN if the figures have not been written yet, or were being written. All but `figures` is valid
 * then too. */
int jvm_table_read_header(int fd, JvmHeader *ret);

/* Returns the number that the agent's answer will have reached. */
int jvm_table_request_collection(int fd, uint64_t *ret_request);

/* NAN for JVM_UNKNOWN. */
double jvm_figure(uint64_t value);

/* A copy of the methods' names. Start from `{ 0 }`. */
typedef struct JavaNames {
    int module; /* in the profile, which also owns `text` */
    const char *text;
    uint32_t text_bytes;
    JvmMethod *methods;
    uint64_t *hashes; /* 0 until worked out */
    uint32_t count;
} JavaNames;

int java_names_read(JavaNames *names, int fd, uid_t uid, Profile *profile);
void java_names_done(JavaNames *names);

/* As profile_node(), for a frame of the table. */
int java_names_add_node(JavaNames *names, Profile *profile, uint32_t parent, uint64_t frame);

/* The most that the names of a table with this many nodes add to profile_bytes(). */
size_t java_names_bytes(int fd, size_t nodes);
