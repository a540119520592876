#include "agent/native/patch/patch.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

#include "agent/native/confinement.h"
#include "agent/native/fast-state.h"
#include "agent/native/next.h"
#include "agent/native/patch/stand-ins.h"
#include "agent/native/session.h"
#include "agent/native/system.h"
#include "agent/native/unwind.h"
#include "agent/python/allocators.h"

#define COUNT_ONE(Type, name) +1 /* NOLINT(bugprone-macro-parentheses) */

enum {
    MAX_SWAPS = ALLOCATOR_PLACES * MAX_STAND_INS FOR_EACH_SYSTEM_FUNCTION(COUNT_ONE)
};

/* These were loaded at the start, and so stay. One that is not there has no headers. */
typedef struct Allocators {
    Loaded at[ALLOCATOR_PLACES];
    size_t seen; /* objects */
    bool agent_came_first;
} Allocators;

typedef struct Pass {
    bool undoes;
    bool failed;
} Pass;

static Allocators allocators;
static Swap swaps[MAX_SWAPS];
static size_t swap_count;
static bool is_installed;

/* A program calls its own malloc() directly, which cannot be patched. */
static int note_allocator(struct dl_phdr_info *info, size_t size, void *context)
{
    Allocators *found = context;
    Loaded object = loaded_open(info->dlpi_addr, info->dlpi_phdr, info->dlpi_phnum);

    (void)size;
    if (found->seen++ == 0 || !loaded_find_function(&object, "malloc"))
        return 0;
    if (is_agent_code(info->dlpi_phdr)) {
        found->agent_came_first = !found->at[ALLOCATOR_FIRST].headers;
        return 0;
    }

    bool is_libc = loaded_find_function(&object, "__libc_start_main") != 0;
    if (is_libc || !found->at[ALLOCATOR_FIRST].headers)
        found->at[is_libc ? ALLOCATOR_LIBC : ALLOCATOR_FIRST] = object;
    return is_libc;
}

bool patch_is_needed(void)
{
    Allocators found = { 0 };

    if (next_is_hooked("malloc"))
        return false;
    dl_iterate_phdr(note_allocator, &found);
    return found.at[ALLOCATOR_FIRST].headers && !found.agent_came_first;
}

/* Only where the hook leads straight there, or it might be made to call itself. */
static void add_hook(const char *symbol, uintptr_t function, uintptr_t hook)
{
    if (function != 0 && function == loaded_find_function(&allocators.at[ALLOCATOR_LIBC], symbol))
        swaps[swap_count++] = (Swap){ function, hook };
}

#define ADD_HOOK(Type, name) add_hook(#name, (uintptr_t)next_##name, (uintptr_t)hook_##name);

static void plan(bool with_restrictions)
{
    dl_iterate_phdr(note_allocator, &allocators);
    for (AllocatorPlace place = 0; place < ALLOCATOR_PLACES; place++)
        swap_count += stand_ins_prepare(place, &allocators.at[place], swaps + swap_count);
    FOR_EACH_MAPPER(ADD_HOOK)
    if (with_restrictions) {
        FOR_EACH_RESTRICTION(ADD_HOOK)
    }
}

/* By address and not by name, which covers aliases, and leaves alone a library that has a malloc() of its
 * own. */
static uintptr_t replacement(const char *symbol, uintptr_t value, const void *context)
{
    const Pass *pass = context;

    (void)symbol;
    for (const Swap *swap = swaps; swap < swaps + swap_count; swap++)
        if (value == (pass->undoes ? swap->stand_in : swap->function))
            return pass->undoes ? swap->function : swap->stand_in;
    return 0;
}

static void rewrite_symbols(const Loaded *object, Pass *pass)
{
    LoadedWriter writer = { .object = object };

    for (size_t i = loaded_count_symbols(object); i > 0; i--) {
        ElfW(Sym) *symbol = &object->symbols[i - 1];
        uintptr_t value = symbol->st_shndx != SHN_UNDEF && ELF32_ST_TYPE(symbol->st_info) == STT_FUNC
                              ? replacement(NULL, object->bias + symbol->st_value, pass)
                              : 0;

        if (value != 0)
            loaded_write(&writer, (uintptr_t *)&symbol->st_value, value - object->bias);
    }
    pass->failed |= !loaded_end_writing(&writer);
}

/* An object that another thread is still relocating is listed, but cannot be found by its address yet. */
static int rewrite_slots(struct dl_phdr_info *info, size_t size, void *context)
{
    Loaded object = loaded_open(info->dlpi_addr, info->dlpi_phdr, info->dlpi_phnum);
    UnwindObject found;
    Pass *pass = context;

    (void)size;
    if (object.dynamic && unwind_find_object((uintptr_t)object.dynamic, &found))
        pass->failed |= !loaded_rewrite_slots(&object, replacement, pass);
    return 0;
}

static bool run_pass(Pass pass)
{
    for (AllocatorPlace place = 0; place < ALLOCATOR_PLACES; place++)
        rewrite_symbols(&allocators.at[place], &pass);
    dl_iterate_phdr(rewrite_slots, &pass);
    return !pass.failed;
}

bool patch_install(bool with_restrictions)
{
    if (EXCHANGE(is_installed, true))
        return true;
    if (swap_count == 0)
        plan(with_restrictions);
    return run_pass((Pass){ .undoes = false });
}

void patch_remove(void)
{
    run_pass((Pass){ .undoes = true });
    STORE(is_installed, false);
}

/* Such a plugin finds the C library before the agent. So does a look-up in that library's own handle, which
 * is how ctypes and its like call free(). */
static bool goes_past_agent(const char *file, int mode)
{
#ifdef RTLD_DEEPBIND
    if (mode & RTLD_DEEPBIND)
        return true;
#endif
    (void)mode;
    return file && strstr(file, "libc.so");
}

/* A server that loads Python as a plugin gives itself away by the first extension module. */
static bool is_python_extension(const char *file)
{
    return file && (strstr(file, ".cpython-") || strstr(file, ".abi3.so"));
}

static NEVER_INLINE void before_dlopen(const char *file, int mode)
{
    if (this_thread.busy || !session_peek())
        return;

    int saved_errno = errno;
    this_thread.busy = true;
    if (is_python_extension(file))
        python_discover();
    if (goes_past_agent(file, mode) && confinement_enter_unasked()) {
        patch_install(false);
        confinement_leave();
    }
    this_thread.busy = false;
    errno = saved_errno;
}

/* The loader goes by the return address for the caller's RUNPATH and namespace. */
ENDS_IN_JUMP void *hook_dlopen(const char *file, int mode)
{
    before_dlopen(file, mode);
    TAIL_CALL return NEXT(dlopen)(file, mode);
}

EXPORT_HOOK(Dlopen, dlopen)
