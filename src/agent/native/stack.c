#include "agent/native/stack.h"

#include <errno.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/common/attributes.h"
#include "agent/native/confinement.h"
#include "agent/native/next.h"
#include "agent/native/unwind.h"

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

static uint64_t hash_bytes(uint64_t hash, const void *data, size_t length)
{
    const uint8_t *bytes = data;
    uint64_t word = 0;

    for (; length >= sizeof(word); bytes += sizeof(word), length -= sizeof(word)) {
        memcpy(&word, bytes, sizeof(word));
        hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 32;
    }
    for (word = 1; length > 0; length--)
        word = word << 8 | *bytes++;
    hash ^= word;
    return sampler_random(&hash);
}

/* Two threads may both add a module; the table then has a copy that no frame uses. */
static uint32_t find_module(Table *table, ModuleIndex *index, const ModuleName *name)
{
    uint64_t hash =
        hash_bytes(hash_bytes(0, name->path, strlen(name->path)), name->build_id, name->build_id_length);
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

uint32_t stack_find_site(Table *table, ModuleIndex *index, uint32_t marks)
{
    uintptr_t addresses[MAX_OWN_FRAMES + TABLE_MAX_DEPTH];
    bool is_whole;
    size_t depth = unwind_stack(addresses, MAX_OWN_FRAMES + TABLE_MAX_DEPTH, &is_whole);
    size_t own = count_own_frames(addresses, depth);
    Mapping library = { 0 }; /* it cannot be unloaded while this thread is in it */
    uint32_t node = 0;

    if (!is_whole || depth > own + TABLE_MAX_DEPTH)
        marks |= TABLE_MARK_CUT;
    if (depth > own + TABLE_MAX_DEPTH)
        depth = own + TABLE_MAX_DEPTH;
    for (; depth > own && node != RECORDER_FULL; depth--) {
        uintptr_t address = addresses[depth - 1] - 1;
        const Mapping *mapping = address - program.start < program.size ? &program : &library;

        if (address - mapping->start >= mapping->size)
            library = find_mapping(table, index, address);
        if (mapping->module == RECORDER_FULL)
            return RECORDER_FULL;
        node = recorder_child(table, node, table_frame(mapping->module, address - mapping->bias));
    }
    return recorder_site(table, node, marks);
}
