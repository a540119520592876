#include "procfs/go/image.h"

#include <fcntl.h>

#include "base/file.h"
#include "procfs/executable.h"

/* The first word of the tables: from Go 1.18, and from 1.20. */
#define OLD_MAGIC 0xfffffff0
#define MAGIC 0xfffffff1

enum {
    MAX_HEADERS = 64,
    /* The linker puts the record among the first of the variables. */
    MAX_SEARCH_BYTES = 16 << 20,
    SEARCH_WORDS = 2048,
    /* The names follow the tables' header. */
    MAX_HEADER_BYTES = 256,
};

void go_image_free(GoImage *image)
{
    if (image) {
        closep(&image->file_fd);
        closep(&image->memory_fd);
    }
    free(image);
}

/* Returns NULL if the file has nothing for that address. */
static const uint8_t *find_bytes(GoImage *image, uint64_t address, size_t *ret_length)
{
    for (const Elf64_Phdr *segment = image->segments; segment < image->segments + image->segment_count;
         segment++) {
        uint64_t within = address - image->bias - segment->p_vaddr, offset = segment->p_offset + within;
        uint64_t number = offset / GO_BLOCK_BYTES, slot = number % GO_CACHED_BLOCKS;

        if (within >= segment->p_filesz || offset > INT64_MAX)
            continue;
        if (image->block_numbers[slot] != number + 1) {
            memset(image->blocks[slot], 0, GO_BLOCK_BYTES);
            if (pread(image->file_fd, image->blocks[slot], GO_BLOCK_BYTES, (off_t)(number * GO_BLOCK_BYTES)) <
                0)
                return NULL;
            image->block_numbers[slot] = number + 1;
        }
        *ret_length = GO_BLOCK_BYTES - offset % GO_BLOCK_BYTES;
        return image->blocks[slot] + offset % GO_BLOCK_BYTES;
    }
    return NULL;
}

void go_file_read(GoImage *image, uint64_t address, void *ret, size_t size)
{
    const uint8_t *bytes;

    memset(ret, 0, size);
    for (size_t done = 0, length; done < size && (bytes = find_bytes(image, address + done, &length));
         done += length) {
        length = MIN(length, size - done);
        memcpy((char *)ret + done, bytes, length);
    }
}

uint32_t go_file_number(GoImage *image, uint64_t address)
{
    uint32_t number;

    go_file_read(image, address, &number, sizeof number);
    return number;
}

void go_file_text(GoImage *image, uint64_t address, char *ret, size_t size)
{
    go_file_read(image, address, ret, size - 1);
    ret[size - 1] = '\0';
}

bool go_memory_read(const GoImage *image, uint64_t address, void *ret, size_t size)
{
    memset(ret, 0, size);
    return address <= INT64_MAX && pread(image->memory_fd, ret, size, (off_t)address) == (ssize_t)size;
}

uint64_t go_memory_word(const GoImage *image, uint64_t address)
{
    uint64_t word;

    go_memory_read(image, address, &word, sizeof word);
    return word;
}

bool go_memory_write(const GoImage *image, uint64_t address, const void *data, size_t size)
{
    return address <= INT64_MAX && pwrite(image->memory_fd, data, size, (off_t)address) == (ssize_t)size;
}

static int read_segments(GoImage *image, int directory_fd)
{
    Elf64_Ehdr header;
    Elf64_Phdr segment;

    if (file_read_exactly(image->file_fd, &header, sizeof header, 0) < 0 || sizeof(void *) != 8 ||
        header.e_ident[EI_CLASS] != ELFCLASS64)
        return -EPROTO;
    image->machine = header.e_machine;
    image->bias = header.e_type == ET_DYN ? proc_start_value(directory_fd, AT_ENTRY) - header.e_entry : 0;
    for (size_t i = 0; i < MIN(header.e_phnum, MAX_HEADERS) && image->segment_count < GO_MAX_SEGMENTS; i++)
        if (file_read_exactly(image->file_fd, &segment, sizeof segment,
                              header.e_phoff + i * sizeof segment) == 0 &&
            segment.p_type == PT_LOAD)
            image->segments[image->segment_count++] = segment;
    return image->segment_count > 0 ? 0 : -EPROTO;
}

static bool may_be_module(const uint64_t words[static 4])
{
    return words[1] - words[0] - 1 < MAX_HEADER_BYTES && words[2] == words[3] && words[2] != 0;
}

static bool try_module(GoImage *image, const Elf64_Phdr *variables, uint64_t offset)
{
    GoModule *module = &image->module;

    if (offset >= variables->p_filesz ||
        !go_memory_read(image, image->bias + variables->p_vaddr + offset, module, sizeof *module))
        return false;

    uint32_t magic = go_file_number(image, module->header);
    image->is_old = magic == OLD_MAGIC;
    image->hint = (uint32_t)offset;
    return (magic == MAGIC || magic == OLD_MAGIC) &&
           may_be_module((const uint64_t[]){ module->header, module->function_names.address,
                                             module->function_names.length,
                                             module->function_names.capacity });
}

/* In memory, since the loader may have had to fill in its pointers. */
static int find_module(GoImage *image, uint32_t hint)
{
    const Elf64_Phdr *variables = NULL;
    uint64_t words[SEARCH_WORDS + 3];

    for (size_t i = 0; i < image->segment_count; i++)
        if (image->segments[i].p_flags & PF_W)
            variables = &image->segments[i];
    if (!variables)
        return -EPROTO;
    if (try_module(image, variables, hint))
        return 0;
    for (uint64_t offset = -variables->p_vaddr % 8; offset < MIN(variables->p_filesz, MAX_SEARCH_BYTES);
         offset += SEARCH_WORDS * sizeof *words) {
        go_memory_read(image, image->bias + variables->p_vaddr + offset, words, sizeof words);
        for (size_t i = 0; i < SEARCH_WORDS; i++)
            if (may_be_module(words + i) && try_module(image, variables, offset + i * sizeof *words))
                return 0;
    }
    return -EPROTO;
}

int go_image_open(int directory_fd, int mode, uint32_t hint, GoImage **ret)
{
    CLEANUP(go_image_freep) GoImage *image = calloc(1, sizeof *image);

    if (!image)
        return -ENOMEM;
    image->memory_fd = -1;
    if ((image->file_fd = proc_executable_open(directory_fd)) < 0)
        return image->file_fd;
    if (!elf_is_go(image->file_fd))
        return -ENOEXEC;
    if ((image->memory_fd = openat(directory_fd, "mem", mode | O_CLOEXEC)) < 0)
        return -errno;

    int r = read_segments(image, directory_fd) ?: find_module(image, hint);
    if (r == 0)
        *ret = TAKE_POINTER(image);
    return r;
}
