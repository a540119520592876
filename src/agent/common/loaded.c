#include "agent/common/loaded.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/common/attributes.h"

#if __SIZEOF_POINTER__ == 8
#define RELOCATION_SYMBOL ELF64_R_SYM
#else
#define RELOCATION_SYMBOL ELF32_R_SYM
#endif

/* The parts of a DT_GNU_HASH. */
typedef struct GnuHash {
    uint32_t bucket_count;
    uint32_t first_hashed;
    const uint32_t *buckets;
    const uint32_t *chains;
} GnuHash;

typedef struct Search {
    uintptr_t address;
    Loaded *found;
} Search;

static void *pointer_to(uintptr_t address)
{
    return (void *)address; /* NOLINT(performance-no-int-to-ptr): ELF gives addresses as numbers */
}

static uintptr_t dynamic_value(const Loaded *object, intptr_t tag)
{
    for (const ElfW(Dyn) *entry = object->dynamic; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* glibc adds the bias to these entries on most processors, but not on all, and not in the vDSO. */
static void *dynamic_table(const Loaded *object, intptr_t tag)
{
    uintptr_t value = dynamic_value(object, tag);

    return pointer_to(value != 0 && value < object->bias ? value + object->bias : value);
}

static const ElfW(Phdr) * find_segment(const Loaded *object, uint32_t type, uintptr_t address)
{
    for (const ElfW(Phdr) *header = object->headers; header < object->headers + object->header_count;
         header++)
        if (header->p_type == type && address - object->bias - header->p_vaddr < header->p_memsz)
            return header;
    return NULL;
}

Loaded loaded_open(uintptr_t bias, const ElfW(Phdr) * headers, size_t header_count)
{
    Loaded object = { bias, headers, .header_count = header_count };

    for (size_t i = 0; i < header_count; i++)
        if (headers[i].p_type == PT_DYNAMIC)
            object.dynamic = pointer_to(bias + headers[i].p_vaddr);
    object.symbols = dynamic_table(&object, DT_SYMTAB);
    object.names = dynamic_table(&object, DT_STRTAB);
    return object;
}

static int match_address(struct dl_phdr_info *info, size_t size, void *context)
{
    const Search *search = context;

    (void)size;
    *search->found = loaded_open(info->dlpi_addr, info->dlpi_phdr, info->dlpi_phnum);
    return find_segment(search->found, PT_LOAD, search->address) != NULL;
}

bool loaded_holding(uintptr_t address, Loaded *ret)
{
    return dl_iterate_phdr(match_address, &(Search){ address, ret }) != 0;
}

static GnuHash read_gnu_hash(const Loaded *object)
{
    const uint32_t *words = dynamic_table(object, DT_GNU_HASH);

    if (!words)
        return (GnuHash){ 0 };

    const uint32_t *buckets = words + 4 + words[2] * (sizeof(ElfW(Addr)) / sizeof(*words));
    return (GnuHash){ words[0], words[1], buckets, buckets + words[0] };
}

/* In a GNU hash, the last symbol ends the chain that starts latest. */
size_t loaded_count_symbols(const Loaded *object)
{
    const Elf_Symndx *hash = dynamic_table(object, DT_HASH);
    GnuHash gnu = read_gnu_hash(object);
    uint32_t last = 0;

    if (hash)
        return hash[1];
    for (uint32_t i = 0; i < gnu.bucket_count; i++)
        last = gnu.buckets[i] > last ? gnu.buckets[i] : last;
    if (last == 0 || last < gnu.first_hashed)
        return gnu.first_hashed;
    while (!(gnu.chains[last - gnu.first_hashed] & 1))
        last++;
    return (size_t)last + 1;
}

static const ElfW(Sym) * match_function(const Loaded *object, size_t index, const char *name)
{
    const ElfW(Sym) *symbol = &object->symbols[index];

    return symbol->st_shndx != SHN_UNDEF && symbol->st_value != 0 &&
                   ELF32_ST_TYPE(symbol->st_info) == STT_FUNC &&
                   strcmp(object->names + symbol->st_name, name) == 0
               ? symbol
               : NULL;
}

const ElfW(Sym) * loaded_find_symbol(const Loaded *object, const char *name)
{
    GnuHash gnu = read_gnu_hash(object);
    const ElfW(Sym) *found = NULL;
    uint32_t hash = 5381;

    if (gnu.bucket_count == 0) {
        for (size_t i = loaded_count_symbols(object); i > 0 && !found; i--)
            found = match_function(object, i - 1, name);
        return found;
    }

    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (uint8_t)*letter;
    for (uint32_t i = gnu.buckets[hash % gnu.bucket_count]; i >= gnu.first_hashed && i != 0; i++)
        if ((found = match_function(object, i, name)) || gnu.chains[i - gnu.first_hashed] & 1)
            break;
    return found;
}

uintptr_t loaded_find_function(const Loaded *object, const char *name)
{
    const ElfW(Sym) *symbol = loaded_find_symbol(object, name);

    return symbol ? object->bias + symbol->st_value : 0;
}

bool loaded_end_writing(LoadedWriter *writer)
{
    if (writer->end > writer->start)
        mprotect(pointer_to(writer->start), writer->end - writer->start, writer->protection);
    writer->start = writer->end = 0;
    return !writer->failed;
}

/* Code in the same pages must go on running. */
static bool open_pages(LoadedWriter *writer, uintptr_t start, uintptr_t end, int protection)
{
    if (start == writer->start)
        return true;
    loaded_end_writing(writer);
    if (mprotect(pointer_to(start), end - start, protection | PROT_WRITE) < 0)
        return false;
    *writer = (LoadedWriter){ writer->object, start, end, protection, writer->failed };
    return true;
}

/* Of the RELRO segment, the loader protects only the pages that end within it. */
static bool make_writable(LoadedWriter *writer, uintptr_t address)
{
    const Loaded *object = writer->object;
    const ElfW(Phdr) *relro = find_segment(object, PT_GNU_RELRO, address);
    const ElfW(Phdr) *segment = relro ? relro : find_segment(object, PT_LOAD, address);
    uintptr_t mask = (uintptr_t)getpagesize() - 1;

    if (!segment)
        return false;

    uintptr_t start = object->bias + segment->p_vaddr, end = start + segment->p_memsz;
    if (relro)
        return address >= (end & ~mask) || open_pages(writer, start & ~mask, end & ~mask, PROT_READ);
    return segment->p_flags & PF_W || open_pages(writer, start & ~mask, (end + mask) & ~mask,
                                                 PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0));
}

void loaded_write(LoadedWriter *writer, uintptr_t *word, uintptr_t value)
{
    if (make_writable(writer, (uintptr_t)word))
        STORE(*word, value);
    else
        writer->failed = true;
}

/* Both kinds of relocation begin alike. */
static void rewrite_table(LoadedWriter *writer, const char *entries, size_t first, size_t bytes, size_t step,
                          SlotVisitor *visit, const void *context)
{
    const Loaded *object = writer->object;

    for (size_t offset = first * step; entries && offset + step <= bytes; offset += step) {
        const ElfW(Rel) *entry = (const void *)(entries + offset);
        uintptr_t *slot = pointer_to(object->bias + entry->r_offset);
        size_t symbol = RELOCATION_SYMBOL(entry->r_info);

        if (symbol == 0 || (uintptr_t)slot % sizeof(*slot) != 0)
            continue;

        uintptr_t value = visit(object->names + object->symbols[symbol].st_name, LOAD(*slot), context);
        if (value != 0)
            loaded_write(writer, slot, value);
    }
}

/* The relative ones come first, and in a large program are nearly all. */
bool loaded_rewrite_slots(const Loaded *object, SlotVisitor *visit, const void *context)
{
    LoadedWriter writer = { .object = object };

    rewrite_table(&writer, dynamic_table(object, DT_RELA), dynamic_value(object, DT_RELACOUNT),
                  dynamic_value(object, DT_RELASZ), sizeof(ElfW(Rela)), visit, context);
    rewrite_table(&writer, dynamic_table(object, DT_REL), dynamic_value(object, DT_RELCOUNT),
                  dynamic_value(object, DT_RELSZ), sizeof(ElfW(Rel)), visit, context);
    rewrite_table(&writer, dynamic_table(object, DT_JMPREL), 0, dynamic_value(object, DT_PLTRELSZ),
                  dynamic_value(object, DT_PLTREL) == DT_RELA ? sizeof(ElfW(Rela)) : sizeof(ElfW(Rel)), visit,
                  context);
    return loaded_end_writing(&writer);
}
