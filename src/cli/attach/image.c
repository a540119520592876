#include "cli/attach/image.h"

#include <link.h>

enum {
    MAX_SEGMENTS = 32,
    MAX_DYNAMIC_ENTRIES = 256,
    MAX_CHAIN = 256,
    MAX_NAME_BYTES = 64,
    CODE_ALIGNMENT = 16,
};

typedef struct Image {
    uint64_t bias;
    ElfW(Phdr) segments[MAX_SEGMENTS];
    size_t segment_count;
} Image;

typedef struct Tables {
    uint64_t symbols;
    uint64_t names;
    uint64_t hash;
} Tables;

static Image read_image(const Target *target, const Library *library)
{
    Image image = { 0 };
    ElfW(Ehdr) file;

    if (!target_read(target, library->base, &file, sizeof file) ||
        memcmp(file.e_ident, ELFMAG, SELFMAG) != 0 || file.e_phnum > MAX_SEGMENTS ||
        !target_read(target, library->base + file.e_phoff, image.segments, file.e_phnum * sizeof(ElfW(Phdr))))
        return image;
    image.segment_count = file.e_phnum;
    for (size_t i = 0; i < image.segment_count; i++)
        if (image.segments[i].p_type == PT_LOAD && image.segments[i].p_offset == 0)
            image.bias = library->base - image.segments[i].p_vaddr;
    return image;
}

/* glibc has added the bias to these entries, and musl has not. */
static Tables find_tables(const Target *target, const Image *image)
{
    ElfW(Dyn) entries[MAX_DYNAMIC_ENTRIES] = { { 0 } };
    Tables tables = { 0 };

    for (const ElfW(Phdr) *segment = image->segments; segment < image->segments + image->segment_count;
         segment++)
        if (segment->p_type == PT_DYNAMIC)
            target_read(target, image->bias + segment->p_vaddr, entries,
                        MIN(segment->p_memsz, sizeof entries));
    for (size_t i = 0; i < ARRAY_SIZE(entries) && entries[i].d_tag != DT_NULL; i++) {
        uint64_t address = entries[i].d_un.d_ptr + (entries[i].d_un.d_ptr < image->bias ? image->bias : 0);

        if (entries[i].d_tag == DT_SYMTAB)
            tables.symbols = address;
        else if (entries[i].d_tag == DT_STRTAB)
            tables.names = address;
        else if (entries[i].d_tag == DT_GNU_HASH)
            tables.hash = address;
    }
    return tables;
}

static bool has_name(const Target *target, const Tables *tables, const ElfW(Sym) * symbol, const char *name)
{
    char text[MAX_NAME_BYTES];
    size_t size = strlen(name) + 1;

    return symbol->st_shndx != SHN_UNDEF && size <= sizeof text &&
           target_read(target, tables->names + symbol->st_name, text, size) && memcmp(text, name, size) == 0;
}

RemoteSymbol image_find_symbol(const Target *target, const Library *library, const char *name)
{
    Image image = read_image(target, library);
    Tables tables = find_tables(target, &image);
    struct {
        uint32_t bucket_count, first_hashed, filter_words, filter_shift;
    } head;
    uint32_t hash = 5381, index, link = 0;
    ElfW(Sym) symbol;

    if (!target_read(target, tables.hash, &head, sizeof head) || head.bucket_count == 0)
        return (RemoteSymbol){ 0 };
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (uint8_t)*letter;

    uint64_t buckets = tables.hash + sizeof head + head.filter_words * sizeof(ElfW(Addr));
    uint64_t chains = buckets + head.bucket_count * sizeof link;
    if (!target_read(target, buckets + hash % head.bucket_count * sizeof link, &index, sizeof index) ||
        index < head.first_hashed)
        return (RemoteSymbol){ 0 };
    for (int i = 0; i < MAX_CHAIN && !(link & 1); i++, index++) {
        if (!target_read(target, chains + (index - head.first_hashed) * sizeof link, &link, sizeof link))
            break;
        if ((link | 1) == (hash | 1) &&
            target_read(target, tables.symbols + index * sizeof symbol, &symbol, sizeof symbol) &&
            has_name(target, &tables, &symbol, name))
            return (RemoteSymbol){ image.bias + symbol.st_value, symbol.st_size };
    }
    return (RemoteSymbol){ 0 };
}

uint64_t image_find_slack(const Target *target, const Library *library, size_t size)
{
    Image image = read_image(target, library);
    uint64_t place = (library->code_end - size) & ~(uint64_t)(CODE_ALIGNMENT - 1);

    for (const ElfW(Phdr) *segment = image.segments; segment < image.segments + image.segment_count;
         segment++) {
        uint64_t start = image.bias + segment->p_vaddr;

        if (segment->p_type == PT_LOAD && start < library->code_end && start + segment->p_memsz > place)
            return 0;
    }
    return image.segment_count > 0 ? place : 0;
}
