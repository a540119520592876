/* /proc/PID/maps, and what each mapping is for. Reading it takes the target's mmap lock for a page of text at
 * a time, and can hang, so never do it on the event loop. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct MapsLine {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    dev_t device;
    uint64_t inode; /* 0 if it is anonymous */
    char modes[5];  /* such as "r-xp" */
    bool is_deleted;
    const char *name; /* a path, something like "[heap]", or empty */
} MapsLine;

/* It cuts up the text, and `name` points into it. */
bool maps_line_parse(char *text, MapsLine *ret);

/* Visits up to a million lines. Stops at the first result that is not 0, and returns that. */
typedef int MapsVisitor(const MapsLine *line, void *context);
int proc_maps_visit(int directory_fd, MapsVisitor *visit, void *context);

static inline bool maps_line_is_code(const MapsLine *line)
{
    return line->modes[2] == 'x' && line->name[0] == '/';
}

/* Or a file that is named to look like one. */
bool maps_line_is_memfd(const MapsLine *line, const char *name);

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
Mapping mapping_from_line(const MapsLine *line);

/* Tells threads' stacks and malloc's arenas from the other anonymous mappings, by their neighbours. */
void mappings_classify(Mappings *mappings);

/* Reads and classifies up to a million. Start from `{ 0 }`. */
int proc_mappings_read(int directory_fd, Mappings *mappings);
void mappings_done(Mappings *mappings);

/* Whether the name of a file is that of a well-known replacement for malloc. */
bool library_is_allocator(const char *name);
