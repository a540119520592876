/* A running Go program: its file, its memory, and the record that says where its tables are. Every byte of it
 * is untrusted, so it is only ever read through these functions, which give zeros for what is not there.
 * Stripped programs have all of it. Reading may hang, as in procfs/slow.h. */
#pragma once

#include <errno.h>
#include <link.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/macros.h"

enum {
    GO_MAX_SEGMENTS = 8,
    GO_CACHED_BLOCKS = 64,
    GO_BLOCK_BYTES = 4096,
};

typedef struct GoSpan {
    uint64_t start;
    uint64_t end;
} GoSpan;

/* The start of runtime.moduledata. Each table is a slice. */
typedef struct GoModule {
    uint64_t header;
    struct {
        uint64_t address;
        uint64_t length;
        uint64_t capacity;
    } function_names, unit_files, file_names, value_tables, functions, function_index;
    uint64_t unused[3];
    GoSpan code, plain_data, data, zeros, plain_zeros; /* the plain ones hold no pointers */
    uint64_t later[9];
} GoModule;

typedef struct GoImage {
    int file_fd;
    int memory_fd;
    unsigned machine;
    bool is_old; /* its tables are as before Go 1.20 */
    uint64_t bias;
    Elf64_Phdr segments[GO_MAX_SEGMENTS];
    size_t segment_count;
    GoModule module;
    uint32_t hint; /* where that was found */

    uint64_t block_numbers[GO_CACHED_BLOCKS]; /* plus one */
    uint8_t blocks[GO_CACHED_BLOCKS][GO_BLOCK_BYTES];
} GoImage;

/* `directory_fd` is the process's in /proc, and `mode` is for its memory. `hint` is 0, or that of an earlier
 * image of the process. Returns -ENOEXEC if it is no Go program, and -EPROTO if it is of an unknown kind. */
int go_image_open(int directory_fd, int mode, uint32_t hint, GoImage **ret);
void go_image_free(GoImage *image);
DEFINE_CLEANUP(GoImage *, go_image_free)

/* Code and tables come from the file, so that the process is not made to page them in. */
void go_file_read(GoImage *image, uint64_t address, void *ret, size_t size);
uint32_t go_file_number(GoImage *image, uint64_t address);
void go_file_text(GoImage *image, uint64_t address, char *ret, size_t size);

/* Returns whether all of it could be read. */
bool go_memory_read(const GoImage *image, uint64_t address, void *ret, size_t size);
uint64_t go_memory_word(const GoImage *image, uint64_t address);

/* For an image that was opened with O_RDWR. */
bool go_memory_write(const GoImage *image, uint64_t address, const void *data, size_t size);

static inline bool go_span_has(GoSpan span, uint64_t address)
{
    return address >= span.start && address < span.end;
}
