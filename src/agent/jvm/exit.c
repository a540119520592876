#include "agent/jvm/exit.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/common/attributes.h"
#include "agent/jvm/flags.h"

enum {
    OOM_STATUS = 3
};

static uint32_t *notes;
static pid_t owner; /* a fork shares the table, or has none */

static void note(uint32_t flag)
{
    if (notes && getpid() == owner)
        __atomic_fetch_or(notes, flag, __ATOMIC_RELEASE);
}

void exit_note_shutdown(void)
{
    note(JVM_NOTE_SHUT_DOWN);
}

static void quick_exit_noted(int status)
{
    if (status == OOM_STATUS)
        note(JVM_NOTE_OOM_EXIT);
    _exit(status);
}

/* As in JDK 11. */
static void exit_noted(int status)
{
    if (status == OOM_STATUS)
        note(JVM_NOTE_OOM_EXIT);
    exit(status); /* NOLINT(concurrency-mt-unsafe) */
}

typedef struct Slot {
    uintptr_t address;
    bool is_read_only;
} Slot;

/* The loader protects the whole pages of that segment once it has filled them in. */
static int check_protection(struct dl_phdr_info *object, size_t size, void *context)
{
    Slot *slot = context;
    uintptr_t page_mask = ~((uintptr_t)getpagesize() - 1);

    (void)size;
    for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum;
         segment++) {
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;

        slot->is_read_only |= segment->p_type == PT_GNU_RELRO && slot->address >= (start & page_mask) &&
                              slot->address < ((start + segment->p_memsz) & page_mask);
    }
    return slot->is_read_only;
}

/* NOLINTBEGIN(performance-no-int-to-ptr) */
static bool redirect(uintptr_t address, void (*function)(int))
{
    Slot slot = { address, false };
    size_t page_bytes = (size_t)getpagesize();
    void *page = (void *)(address & ~(page_bytes - 1));

    dl_iterate_phdr(check_protection, &slot);
    if (slot.is_read_only && mprotect(page, page_bytes, PROT_READ | PROT_WRITE) < 0)
        return false;
    STORE(*(uintptr_t *)address, (uintptr_t)function);
    if (slot.is_read_only)
        mprotect(page, page_bytes, PROT_READ);
    return true;
}

static uintptr_t dynamic_value(const struct link_map *map, int tag)
{
    for (const ElfW(Dyn) *entry = map->l_ld; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* Some loaders have added the base already. */
static const void *dynamic_address(const struct link_map *map, int tag)
{
    uintptr_t value = dynamic_value(map, tag);

    return (const void *)(value != 0 && value < map->l_addr ? value + map->l_addr : value);
}
/* NOLINTEND(performance-no-int-to-ptr) */

static bool redirect_exits(const struct link_map *map)
{
    const Elf64_Rela *calls = dynamic_address(map, DT_JMPREL);
    const Elf64_Sym *symbols = dynamic_address(map, DT_SYMTAB);
    const char *names = dynamic_address(map, DT_STRTAB);
    bool done = false;

    if (sizeof(void *) != 8 || !calls || !symbols || !names || dynamic_value(map, DT_PLTREL) != DT_RELA)
        return false;
    for (size_t i = 0; i < dynamic_value(map, DT_PLTRELSZ) / sizeof *calls; i++) {
        const char *name = names + symbols[ELF64_R_SYM(calls[i].r_info)].st_name;

        if (strcmp(name, "_exit") == 0)
            done = redirect(map->l_addr + calls[i].r_offset, quick_exit_noted);
        else if (strcmp(name, "exit") == 0)
            redirect(map->l_addr + calls[i].r_offset, exit_noted);
    }
    return done;
}

static bool watch_library(jvmtiEnv *jvmti)
{
    void *library = jvm_library_open(jvmti);
    struct link_map *map;

    if (!library)
        return false;

    bool done = dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 && redirect_exits(map);
    dlclose(library);
    return done;
}

void exit_watch(jvmtiEnv *jvmti, JvmTable *table)
{
    const bool *exits = flags_find(jvmti, "ExitOnOutOfMemoryError");
    const bool *crashes = flags_find(jvmti, "CrashOnOutOfMemoryError");

    owner = getpid();
    notes = &table->table.sites[0].notes;
    /* Such a crash looks like any other, so the daemon has to go by the heap's last figures. */
    if (exits && crashes && !*crashes && (!*exits || watch_library(jvmti)))
        note(JVM_NOTE_WATCHED);
}
