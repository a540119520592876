#include "agent/native/exports.h"

#include <dlfcn.h>
#include <string.h>

#include "agent/common/attributes.h"
#include "agent/native/sanitizer.h"

#define SONAME "libmemmon.so.0"

extern HIDDEN const char own_start[] __asm__("__ehdr_start");

static ElfW(Sym) * find_symbol(const Loaded *object, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(object->names + object->symbols[i].st_name, name) == 0)
            return &object->symbols[i];
    return NULL;
}

static bool needs_agent(const Loaded *object)
{
    for (const ElfW(Dyn) *entry = object->dynamic; object->names && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_NEEDED && strcmp(object->names + entry->d_un.d_val, SONAME) == 0)
            return true;
    return false;
}

static int imports_from_agent(struct dl_phdr_info *info, size_t size, void *name)
{
    Loaded object = loaded_open(info->dlpi_addr, info->dlpi_phdr, info->dlpi_phnum);
    const ElfW(Sym) *symbol =
        needs_agent(&object) ? find_symbol(&object, loaded_count_symbols(&object), name) : NULL;

    (void)size;
    return symbol && symbol->st_shndx == SHN_UNDEF;
}

static int links_agent(struct dl_phdr_info *info, size_t size, void *context)
{
    Loaded object = loaded_open(info->dlpi_addr, info->dlpi_phdr, info->dlpi_phnum);

    (void)size, (void)context;
    return needs_agent(&object);
}

void exports_begin(Exports *exports)
{
    static bool claimed;
    const ElfW(Ehdr) *file = (const void *)own_start;

    exports->own =
        loaded_open((uintptr_t)own_start, (const void *)(own_start + file->e_phoff), file->e_phnum);
    exports->count = EXCHANGE(claimed, true) ? 0 : loaded_count_symbols(&exports->own);
    /* A sanitizer that is still starting cannot pass that call on. It has the operators anyway. */
    exports->is_linked = !sanitizer_is_present() && dl_iterate_phdr(links_agent, NULL) != 0;
    exports->writer = (LoadedWriter){ .object = &exports->own };
}

void *exports_match(Exports *exports, const char *symbol)
{
    void *function = dlsym(RTLD_NEXT, symbol);
    ElfW(Sym) *own = function ? NULL : find_symbol(&exports->own, exports->count, symbol);

    /* The loader passes over a symbol that has no value. With --as-needed, the linker leaves out a C++
     * runtime of which the agent has all that is used. */
    if (own && !(exports->is_linked && dl_iterate_phdr(imports_from_agent, (void *)symbol) != 0))
        loaded_write(&exports->writer, (uintptr_t *)&own->st_value, 0);
    return function;
}

void exports_end(Exports *exports)
{
    loaded_end_writing(&exports->writer);
}
