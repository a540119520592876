/* /proc/PID/maps, and what each mapping is for. Reading it takes the target's mmap lock for a page of text at
 * a time, and can hang, so never do it on the event loop. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

typedef enum MappingUse {
    MAPPING_HEAP,
    MAPPING_STACK,
    MAPPING_OTHER, /* private and writable: anonymous, or a file whose pages are copied when written */
    MAPPING_USES,
    MAPPING_SHARED = MAPPING_USES,
    MAPPING_READ_ONLY,
    MAPPING_RESERVED, /* anonymous, and without access */
} MappingUse;

typedef struct Mapping {
    uint64_t start;
    uint64_t end;
    dev_t device;
    uint64_t inode; /* 0 if it is anonymous */
    MappingUse use;
    bool is_allocator; /* a library that takes the place of malloc */
} Mapping;

typedef struct Mappings {
    Mapping *items;
    size_t count;
    size_t capacity;
} Mappings;

/* Its use is as far as the line itself says. */
bool mapping_parse(const char *line, Mapping *ret);

/* Tells threads' stacks and malloc's arenas from the other anonymous mappings, by their neighbours. */
void mappings_classify(Mappings *mappings);

/* Reads and classifies up to a million. Start from `{ 0 }`. */
int proc_mappings_read(int directory_fd, Mappings *mappings);
void mappings_done(Mappings *mappings);

typedef struct CodeMapping {
    uint64_t start;
    uint64_t end;
    uint64_t inode;
    const char *path;
} CodeMapping;

/* Whether the line is that of a file's code. It cuts up the line, and `path` points into it. */
bool code_mapping_parse(char *line, CodeMapping *ret);

/* Whether the name of a file is that of a well-known replacement for malloc. */
bool library_is_allocator(const char *name);
