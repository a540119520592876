#include "agent/native/exports.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>

#include "agent/common/attributes.h"

#define SONAME "libmemmon.so.0"

extern HIDDEN char own_start[] __asm__("__ehdr_start");

/* The loader adds the bias to these entries on most processors, but not on all, and not in the vDSO. */
static void *find_table(const ElfW(Dyn) * dynamic, uintptr_t bias, ElfW(Sxword) tag)
{
    for (; dynamic->d_tag != DT_NULL; dynamic++)
        if (dynamic->d_tag == tag) /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
            return (void *)(dynamic->d_un.d_ptr + (dynamic->d_un.d_ptr < bias ? bias : 0));
    return NULL;
}

/* The last symbol ends the chain that starts latest. */
static size_t count_by_gnu_hash(const uint32_t *hash)
{
    uint32_t bucket_count = hash[0], first_hashed = hash[1], filter_words = hash[2], last = 0;
    const uint32_t *buckets = hash + 4 + filter_words * (sizeof(ElfW(Addr)) / sizeof(*hash));
    const uint32_t *chains = buckets + bucket_count;

    for (uint32_t i = 0; i < bucket_count; i++)
        last = buckets[i] > last ? buckets[i] : last;
    if (last < first_hashed)
        return first_hashed;
    while (!(chains[last - first_hashed] & 1))
        last++;
    return (size_t)last + 1;
}

static SymbolTable read_symbols(const ElfW(Dyn) * dynamic, uintptr_t bias)
{
    const uint32_t *gnu_hash = find_table(dynamic, bias, DT_GNU_HASH);
    const Elf_Symndx *hash = find_table(dynamic, bias, DT_HASH);
    SymbolTable table = { .symbols = find_table(dynamic, bias, DT_SYMTAB),
                          .names = find_table(dynamic, bias, DT_STRTAB) };

    if (hash)
        table.count = hash[1];
    else if (gnu_hash)
        table.count = count_by_gnu_hash(gnu_hash);
    return table;
}

static ElfW(Sym) * find_symbol(const SymbolTable *table, const char *name)
{
    for (size_t i = 0; i < table->count; i++)
        if (strcmp(table->names + table->symbols[i].st_name, name) == 0)
            return &table->symbols[i];
    return NULL;
}

static bool needs_agent(const struct link_map *object)
{
    const char *names = object->l_ld ? find_table(object->l_ld, object->l_addr, DT_STRTAB) : NULL;

    for (const ElfW(Dyn) *entry = object->l_ld; names && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_NEEDED && strcmp(names + entry->d_un.d_val, SONAME) == 0)
            return true;
    return false;
}

/* With --as-needed, the linker leaves out a C++ runtime of which the agent has all that is used. */
static bool is_linked_against(const char *name)
{
    for (const struct link_map *object = _r_debug.r_map; object; object = object->l_next) {
        if (!needs_agent(object))
            continue;

        SymbolTable table = read_symbols(object->l_ld, object->l_addr);
        const ElfW(Sym) *symbol = find_symbol(&table, name);
        if (symbol && symbol->st_shndx == SHN_UNDEF)
            return true;
    }
    return false;
}

/* The table is in the library's first segment, which "-z separate-code" keeps free of code. */
static bool protect(const SymbolTable *table, int protection)
{
    return mprotect(own_start, (char *)(table->symbols + table->count) - own_start, protection) == 0;
}

SymbolTable exports_begin(void)
{
    static bool claimed;
    SymbolTable own = read_symbols(_DYNAMIC, (uintptr_t)own_start);

    return !EXCHANGE(claimed, true) && protect(&own, PROT_READ | PROT_WRITE) ? own : (SymbolTable){ 0 };
}

void *exports_match(const SymbolTable *exports, const char *symbol)
{
    void *function = dlsym(RTLD_NEXT, symbol);
    ElfW(Sym) *own = function ? NULL : find_symbol(exports, symbol);

    /* The loader passes over a symbol that has no value. */
    if (own && !is_linked_against(symbol))
        own->st_value = 0;
    return function;
}

void exports_end(const SymbolTable *exports)
{
    if (exports->count > 0)
        protect(exports, PROT_READ);
}
