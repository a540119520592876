#include "symbolize/symtab.h"

#include <gelf.h>

/* Of aliases such as __libc_malloc and malloc, people know the one with fewer underscores. */
static bool is_better_name(const char *name, const char *other)
{
    return !other || strspn(name, "_") < strspn(other, "_");
}

static void name_from_section(Elf *elf, Elf_Data *data, size_t strings_index, Queries *queries)
{
    GElf_Ehdr header;
    GElf_Sym symbol;
    /* On 32-bit Arm the lowest bit marks Thumb code. */
    uint64_t mask = gelf_getehdr(elf, &header) && header.e_machine == EM_ARM ? ~UINT64_C(1) : UINT64_MAX;

    for (int index = 0; gelf_getsym(data, index, &symbol); index++) {
        uint64_t start = symbol.st_value & mask;
        int type = GELF_ST_TYPE(symbol.st_info);

        if ((type != STT_FUNC && type != STT_GNU_IFUNC) || symbol.st_shndx == SHN_UNDEF)
            continue;
        /* Never the nearest symbol below: in a stripped library that is some other function. */
        for (size_t i = queries_find(queries, start);
             i < queries->count && queries->items[i].address - start < symbol.st_size; i++) {
            const char *name = elf_strptr(elf, strings_index, symbol.st_name);

            if (name && name[0] && is_better_name(name, queries->items[i].symbol))
                queries->items[i].symbol = name;
        }
    }
}

void symtab_name_queries(Elf *elf, Queries *queries)
{
    GElf_Shdr header;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM))
            name_from_section(elf, elf_getdata(section, NULL), header.sh_link, queries);
}
