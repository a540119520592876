#include "symbolize/package.h"

#include <gelf.h>
#include <sys/mman.h>

#include "base/buffer.h"
#include "symbolize/unpack.h"

/* The start of .debug_cu_index. A unit's ID and its row follow for each slot, then the kind of each column,
 * then a row of offsets for each unit, and then a row of sizes for each. */
typedef struct IndexHeader {
    uint16_t version[2];
    uint32_t columns;
    uint32_t units;
    uint32_t slots;
} IndexHeader;

/* The kinds of column that naming needs. Only DWARF 5 has the last, and its number meant macros before. */
static const char *const section_names[] = {
    [1] = ".debug_info.dwo",        [3] = ".debug_abbrev.dwo",   [4] = ".debug_line.dwo",
    [6] = ".debug_str_offsets.dwo", [8] = ".debug_rnglists.dwo",
};

typedef struct Image {
    Buffer bytes;
    Buffer names;
    Elf64_Shdr sections[ARRAY_SIZE(section_names) + 3];
    uint16_t count;
} Image;

static void image_done(Image *image)
{
    buffer_done(&image->bytes);
    buffer_done(&image->names);
}

static void add_section(Image *image, const char *name, const void *bytes, size_t size)
{
    if (image->count == ARRAY_SIZE(image->sections))
        return;
    image->sections[image->count++] = (Elf64_Shdr){ (Elf64_Word)image->names.length, SHT_PROGBITS,
                                                    .sh_offset = image->bytes.length, .sh_size = size };
    buffer_append(&image->names, name, strlen(name) + 1);
    buffer_append(&image->bytes, bytes, size);
}

static Elf_Data *contents_of(Elf *elf, const char *name)
{
    Elf_Scn *section = section_find(elf, name);

    if (section)
        elf_compress(section, 0, 0); /* fails for one that is not compressed */
    return elf_getdata(section, NULL);
}

static uint32_t word_at(const Elf_Data *index, uint64_t position)
{
    uint32_t word = 0;

    if (position < index->d_size / sizeof word)
        memcpy(&word, (const char *)index->d_buf + position * sizeof word, sizeof word);
    return word;
}

/* Rows count from 1. */
static uint32_t find_row(const Elf_Data *index, const IndexHeader *header, uint64_t unit_id)
{
    const char *ids = (const char *)index->d_buf + sizeof *header;

    for (uint64_t slot = 0; slot < MIN(header->slots, (index->d_size - sizeof *header) / 8); slot++)
        if (memcmp(ids + 8 * slot, &unit_id, 8) == 0)
            return word_at(index, 4 + 2 * (uint64_t)header->slots + slot);
    return 0;
}

static bool add_unit(Image *image, Elf *package, uint64_t unit_id)
{
    Elf_Data *index = contents_of(package, ".debug_cu_index"), *data;
    IndexHeader header;

    if (!index || index->d_size < sizeof header)
        return false;
    memcpy(&header, index->d_buf, sizeof header);
    uint64_t row = find_row(index, &header, unit_id), kinds = 4 + 3 * (uint64_t)header.slots;

    for (uint64_t column = 0; row > 0 && column < MIN(header.columns, 16); column++) {
        uint32_t kind = word_at(index, kinds + column);
        uint64_t offset = word_at(index, kinds + row * header.columns + column),
                 size = word_at(index, kinds + (row + header.units) * header.columns + column);

        if (kind < ARRAY_SIZE(section_names) && section_names[kind] &&
            (data = contents_of(package, section_names[kind])) && offset + size <= data->d_size && size > 0)
            add_section(image, section_names[kind], (const char *)data->d_buf + offset, (size_t)size);
    }
    return row > 0;
}

/* The strings are shared by all units and can be huge, so the copy has only those that this unit lists, and a
 * new list. DWARF 5 starts the list with a header of two words. */
static void add_strings(Image *image, Elf *package)
{
    Elf_Data *strings = contents_of(package, ".debug_str.dwo"),
             *index = contents_of(package, ".debug_cu_index");
    CLEANUP(buffer_done) Buffer used = { 0 };
    const Elf64_Shdr *list = NULL;
    IndexHeader header;

    for (size_t i = 1; i < image->count && !image->names.failed; i++)
        if (streq(image->names.data + image->sections[i].sh_name, ".debug_str_offsets.dwo"))
            list = &image->sections[i];
    if (!list || !strings || image->bytes.failed)
        return;
    memcpy(&header, index->d_buf, sizeof header);
    for (size_t at = header.version[0] == 5 ? 8 : 0; at + 4 <= list->sh_size; at += 4) {
        char *entry = image->bytes.data + list->sh_offset + at;
        uint32_t offset, moved = (uint32_t)used.length;

        memcpy(&offset, entry, 4);
        memcpy(entry, &moved, 4);
        if (offset < strings->d_size)
            buffer_append(&used, (const char *)strings->d_buf + offset,
                          strnlen((const char *)strings->d_buf + offset, strings->d_size - offset));
        buffer_append(&used, "", 1);
    }
    image->bytes.failed |= used.failed;
    add_section(image, ".debug_str.dwo", buffer_text(&used), used.length);
}

int package_extract(Elf *package, uint64_t unit_id)
{
    CLEANUP(image_done) Image image = { .count = 1 };
    Elf64_Ehdr header;

    if (!gelf_getehdr(package, &header))
        return -1;
    buffer_append(&image.bytes, &header, sizeof header);
    buffer_append(&image.names, "", 1);
    if (!add_unit(&image, package, unit_id))
        return -1;
    add_strings(&image, package);
    if (image.count == ARRAY_SIZE(image.sections))
        return -1;
    image.sections[image.count++] =
        (Elf64_Shdr){ 0, SHT_STRTAB, .sh_offset = image.bytes.length, .sh_size = image.names.length };
    buffer_append(&image.bytes, buffer_text(&image.names), image.names.length);
    buffer_append(&image.bytes, (char[8]){ 0 }, -image.bytes.length % 8);

    header.e_ident[EI_CLASS] = ELFCLASS64;
    header.e_ehsize = sizeof header;
    header.e_phnum = 0;
    header.e_shoff = image.bytes.length;
    header.e_shentsize = sizeof(Elf64_Shdr);
    header.e_shnum = image.count;
    header.e_shstrndx = image.count - 1;
    buffer_append(&image.bytes, image.sections, image.count * sizeof(Elf64_Shdr));
    if (image.bytes.failed || image.names.failed)
        return -1;
    memcpy(image.bytes.data, &header, sizeof header);

    CLEANUP(closep) int fd = memfd_create("dwo", MFD_CLOEXEC);
    return write(fd, image.bytes.data, image.bytes.length) == (ssize_t)image.bytes.length ? TAKE_FD(fd) : -1;
}
