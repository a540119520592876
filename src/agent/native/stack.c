#include "agent/native/stack.h"

#include <errno.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/common/attributes.h"
#include "agent/common/hash.h"
#include "agent/native/confinement.h"
#include "agent/native/next.h"
#include "agent/native/unwind.h"
#include "agent/python/frames.h"
#include "agent/python/interpreter.h"

enum {
    /* The agent's own frames, and an allocator's between them, are no more than this many. */
    MAX_OWN_FRAMES = 16,

    /* An entry of the index is a hash, with the module in its low bits. */
    ENTRY_MODULE_BITS = 0xffff,
    INDEX_SIZE = sizeof(ModuleIndex) / sizeof(uint64_t),
};

typedef struct Mapping {
    uintptr_t start;
    uintptr_t size;
    uintptr_t bias;
    uint32_t module;
} Mapping;

static const char *start_folder = "";
static ModuleName program_name;
static Mapping program;

static ModuleName name_object(const UnwindObject *object, const char *path)
{
    /* The vDSO's name has no slash, and is no file's. */
    ModuleName name = { .folder = path[0] != '/' && strchr(path, '/') ? start_folder : "", .path = path };

    name.build_id_length = unwind_object_build_id(object, &name.build_id);
    return name;
}

static Mapping map_object(const UnwindObject *object, uint32_t module)
{
    return (Mapping){
        .start = object->start, .size = object->end - object->start, .bias = object->bias, .module = module
    };
}

/* The kernel reads the set before it finds that there is no such operation, so nothing changes. */
static bool is_readable(uintptr_t address)
{
    if (!confinement_enter_unasked())
        return false;

    bool readable = syscall(SYS_rt_sigprocmask, -1L, address, NULL, sizeof(uint64_t)) < 0 && errno == EINVAL;
    confinement_leave();
    return readable;
}

void stack_init(const char *program_path, const char *folder)
{
    UnwindObject object;

    unwind_init(is_readable);
    start_folder = folder;
    program_name = (ModuleName){ .folder = "", .path = program_path };
    if (unwind_find_object(getauxval(AT_ENTRY), &object) && object.path[0] == '\0') {
        program_name = name_object(&object, program_path);
        program = map_object(&object, 0);
    }
}

void stack_add_program(Table *table)
{
    recorder_add_module(table, &program_name);
}

/* Two threads may both add a module; the table then has a copy that no frame uses. */
static uint32_t find_module(Table *table, ModuleIndex *index, const ModuleName *name)
{
    uint64_t hash =
        hash_name(hash_name(0, name->path, strlen(name->path)), name->build_id, name->build_id_length);
    uint64_t tag = hash & ~(uint64_t)ENTRY_MODULE_BITS;
    uint32_t added = RECORDER_FULL;

    for (size_t probe = 0; probe < INDEX_SIZE; probe++) {
        uint64_t *slot = &index->entries[(hash + probe) % INDEX_SIZE], entry = LOAD(*slot);

        if (entry == 0) {
            if (added == RECORDER_FULL)
                added = recorder_add_module(table, name);
            if (added == RECORDER_FULL || COMPARE_EXCHANGE(*slot, entry, tag | added))
                return added;
        }
        if ((entry & ~(uint64_t)ENTRY_MODULE_BITS) == tag)
            return entry & ENTRY_MODULE_BITS;
    }
    return RECORDER_FULL;
}

static Mapping find_mapping(Table *table, ModuleIndex *index, uintptr_t address)
{
    UnwindObject object;

    if (!unwind_find_object(address, &object))
        return (Mapping){ .bias = address, .module = TABLE_NO_MODULE };
    if (object.path[0] == '\0')
        return map_object(&object, 0);

    ModuleName name = name_object(&object, object.path);
    return map_object(&object, find_module(table, index, &name));
}

static size_t count_own_frames(const uintptr_t *addresses, size_t depth)
{
    size_t count = depth < MAX_OWN_FRAMES ? depth : MAX_OWN_FRAMES;

    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    while (count > 0 && !is_agent_code((const void *)(addresses[count - 1] - 1)))
        count--;
    return count;
}

/* Where a stack is being entered, from its outermost frame. */
typedef struct Entry {
    Table *table;
    ModuleIndex *index;
    Mapping library; /* it cannot be unloaded while this thread is in it */
    uint32_t node;
    uint32_t marks;
} Entry;

static ALWAYS_INLINE void enter_address(Entry *entry, uintptr_t return_address)
{
    uintptr_t address = return_address - 1;
    const Mapping *mapping = address - program.start < program.size ? &program : &entry->library;

    if (address - mapping->start >= mapping->size)
        entry->library = find_mapping(entry->table, entry->index, address);
    entry->node = mapping->module == RECORDER_FULL
                      ? RECORDER_FULL
                      : recorder_child(entry->table, entry->node,
                                       table_frame(mapping->module, address - mapping->bias));
}

static void enter_native(Entry *entry, const NativeStack *stack)
{
    if (!stack->is_whole || stack->depth > TABLE_MAX_DEPTH)
        entry->marks |= TABLE_MARK_CUT;
    for (size_t depth = stack->depth < TABLE_MAX_DEPTH ? stack->depth : TABLE_MAX_DEPTH;
         depth > 0 && entry->node != RECORDER_FULL; depth--)
        enter_address(entry, stack->addresses[depth - 1]);
}

/* Not inlined, so that only a Python process needs this much stack. */
static NEVER_INLINE bool enter_mixed(Entry *entry, const NativeStack *native)
{
    MixedStack stack;

    if (!python_mix_stack(entry->table, native, &stack))
        return false;
    entry->marks |= stack.is_cut ? TABLE_MARK_CUT : 0;
    entry->node = stack.lacks_room ? RECORDER_FULL : 0;
    for (size_t depth = stack.depth; depth > 0 && entry->node != RECORDER_FULL; depth--)
        if (table_frame_module(stack.frames[depth - 1]) == TABLE_MODULE_FUNCTION)
            entry->node = recorder_child(entry->table, entry->node, stack.frames[depth - 1]);
        else
            enter_address(entry, (uintptr_t)stack.frames[depth - 1]);
    return true;
}

uint32_t stack_find_site(Table *table, ModuleIndex *index, uint32_t marks)
{
    uintptr_t addresses[MAX_OWN_FRAMES + TABLE_MAX_DEPTH];
    bool is_whole;
    size_t depth = unwind_stack(addresses, MAX_OWN_FRAMES + TABLE_MAX_DEPTH, &is_whole);
    size_t own = count_own_frames(addresses, depth);
    NativeStack native = { addresses + own, depth - own, is_whole, marks & STACK_OF_OBJECT };
    Entry entry = { table, index, .marks = marks & TABLE_MARKS };

    if (LOAD(interpreter.verdict) != PYTHON_FOLLOWED || !enter_mixed(&entry, &native))
        enter_native(&entry, &native);
    return recorder_site(table, entry.node, entry.marks);
}
