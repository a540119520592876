#include "model/profile.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>

#include "base/buffer.h"

const char *const heap_view_names[VIEW_COUNT] = {
    [VIEW_LIVE] = "live",
    [VIEW_GROWTH] = "growth",
    [VIEW_RECENT_GARBAGE] = "recent-garbage",
    [VIEW_FREQUENT_GARBAGE] = "frequent-garbage",
};

enum {
    /* As many as a Location can name. */
    MAX_MODULES = 1 << 14,
    /* What malloc() adds to a small block. */
    BLOCK_BYTES = 16,
};

#define RESERVE_ONE(array) \
    array_reserve(&(array).items, &(array).capacity, (array).count + 1, sizeof *(array).items)

static void *index_to_value(size_t index)
{
    return (void *)(uintptr_t)(index + 1); /* NOLINT(performance-no-int-to-ptr) */
}

static int value_to_index(const void *value)
{
    return (int)(uintptr_t)value - 1;
}

Profile *profile_new(void)
{
    CLEANUP(profile_freep) Profile *profile = calloc(1, sizeof *profile);

    if (!profile || RESERVE_ONE(profile->nodes) < 0)
        return NULL;
    profile->nodes.items[profile->nodes.count++] = (Node){ 0 };
    profile->max_bytes = SIZE_MAX;
    return TAKE_POINTER(profile);
}

void profile_drop_indexes(Profile *profile)
{
    hashmap_done(&profile->module_by_key);
    hashmap_done(&profile->node_by_key);
    free(TAKE_POINTER(profile->location_slots));
    profile->location_slot_count = 0;
}

void symbol_unref(Symbol *symbol)
{
    if (symbol && --symbol->references == 0)
        free(symbol);
}

void profile_free(Profile *profile)
{
    if (!profile)
        return;
    profile_drop_indexes(profile);
    for (size_t i = 0; i < profile->locations.count; i++)
        symbol_unref(profile->locations.items[i].symbol);
    for (size_t i = 0; i < profile->texts.count; i++)
        free(profile->texts.items[i]);
    free(profile->texts.items);
    for (size_t i = 0; i < profile->modules.count; i++)
        free(profile->modules.items[i].key);
    free(profile->modules.items);
    free(profile->locations.items);
    free(profile->nodes.items);
    free(profile->stacks.items);
    free(profile);
}

size_t profile_bytes(const Profile *profile)
{
    return sizeof *profile + profile->text_bytes + profile->modules.count * sizeof(Module) +
           profile->locations.count * sizeof(Location) + profile->nodes.count * sizeof(Node) +
           profile->stacks.count * sizeof(Stack) + profile->node_by_key.capacity * sizeof(HashmapSlot) +
           profile->location_slot_count * sizeof(uint32_t);
}

/* An index that has just grown has under three slots for each entry. */
size_t profile_bytes_for(size_t nodes, size_t stacks)
{
    return nodes * (sizeof(Node) + sizeof(Location) + 3 * sizeof(uint32_t)) +
           stacks * (sizeof(Stack) + 3 * sizeof(HashmapSlot));
}

bool profile_is_full(const Profile *profile)
{
    return profile_bytes(profile) > profile->max_bytes ||
           profile->modules.count + TABLE_MAX_DEPTH >= MAX_MODULES;
}

int profile_module(Profile *profile, const Module *module)
{
    CLEANUP(buffer_done) Buffer key = { 0 };

    /* Without a build ID, nothing says that two processes have the same file. */
    buffer_printf(&key, "%u-%d-%s:%s", module->uid, module->build_id[0] || module->named ? 0 : module->pid,
                  module->build_id, module->path);
    int index = key.failed ? -1 : value_to_index(hashmap_get_name(&profile->module_by_key, key.data));
    if (index >= 0)
        return index;

    size_t count = profile->modules.count;
    if (key.failed || count == MAX_MODULES || RESERVE_ONE(profile->modules) < 0 ||
        hashmap_put_name(&profile->module_by_key, key.data, index_to_value(count)) < 0)
        return -ENOMEM;
    Module *added = &profile->modules.items[profile->modules.count++];
    *added = *module;
    profile->text_bytes += key.capacity + BLOCK_BYTES;
    added->key = TAKE_POINTER(key.data);
    added->path = strchr(added->key, ':') + 1;
    return (int)count;
}

/* Returns the slot that holds the location, or the free one where it belongs. */
static uint32_t *location_slot(const Profile *profile, uint32_t module, uint64_t offset)
{
    uint64_t key = table_frame(module, offset);

    for (size_t i = hash_bytes(&key, sizeof key);; i++) {
        uint32_t *slot = &profile->location_slots[i & (profile->location_slot_count - 1)];
        const Location *location = *slot == 0 ? NULL : &profile->locations.items[*slot - 1];

        if (!location || table_frame(location->module, location->offset) == key)
            return slot;
    }
}

static int grow_location_index(Profile *profile)
{
    size_t count = MAX(2 * profile->location_slot_count, 64);
    uint32_t *slots = calloc(count, sizeof *slots);

    if (!slots)
        return -ENOMEM;
    free(profile->location_slots);
    profile->location_slots = slots;
    profile->location_slot_count = count;
    for (uint32_t i = 0; i < profile->locations.count; i++)
        *location_slot(profile, profile->locations.items[i].module, profile->locations.items[i].offset) =
            i + 1;
    return 0;
}

static int find_location(Profile *profile, uint32_t module, uint64_t offset)
{
    if (profile->locations.count >= profile->location_slot_count / 4 * 3 && grow_location_index(profile) < 0)
        return -ENOMEM;

    uint32_t *slot = location_slot(profile, module, offset);
    if (*slot == 0) {
        if (RESERVE_ONE(profile->locations) < 0)
            return -ENOMEM;
        profile->locations.items[profile->locations.count++] =
            (Location){ .offset = offset, .module = module };
        *slot = (uint32_t)profile->locations.count;
    }
    return (int)*slot - 1;
}

int profile_node(Profile *profile, uint32_t parent, uint32_t module, uint64_t offset)
{
    int location = find_location(profile, module, offset);

    if (location < 0)
        return location;
    uint32_t first_child = profile->nodes.items[parent].first_child;
    if (first_child != 0 && profile->nodes.items[first_child].location == (uint32_t)location)
        return (int)first_child;

    uint64_t key = (uint64_t)parent << 32 | (uint32_t)location;
    int index = first_child != 0 ? value_to_index(hashmap_get(&profile->node_by_key, key)) : -1;
    if (index >= 0)
        return index;
    if (RESERVE_ONE(profile->nodes) < 0)
        return -ENOMEM;
    if (first_child == 0)
        profile->nodes.items[parent].first_child = (uint32_t)profile->nodes.count;
    else if (hashmap_put(&profile->node_by_key, key, index_to_value(profile->nodes.count)) < 0)
        return -ENOMEM;
    profile->nodes.items[profile->nodes.count] = (Node){ parent, .location = (uint32_t)location };
    return (int)profile->nodes.count++;
}

int profile_named_node(Profile *profile, uint32_t parent, uint32_t module, uint64_t offset,
                       const SourceLine *line, bool is_type)
{
    int node = profile_node(profile, parent, module, table_frame_address(offset));
    Location *location = node < 0 ? NULL : &profile->locations.items[profile->nodes.items[node].location];

    if (!location || location->symbol)
        return node;
    Symbol *symbol = malloc(sizeof *symbol + sizeof *line);
    if (!symbol)
        return -ENOMEM;
    profile->text_bytes += sizeof *symbol + sizeof *line + BLOCK_BYTES;
    symbol->references = symbol->count = 1;
    symbol->lines[0] = *line;
    location->symbol = symbol;
    location->is_type = is_type;
    return node;
}

const char *profile_keep_text(Profile *profile, char *text, size_t size)
{
    if (!text || RESERVE_ONE(profile->texts) < 0) {
        free(text);
        return NULL;
    }
    profile->text_bytes += size;
    return profile->texts.items[profile->texts.count++] = text;
}

/* The node of a type tells stacks apart, but is none of their frames. */
static Stack new_stack(const Profile *profile, uint32_t node)
{
    const Node *innermost = &profile->nodes.items[node];
    const Location *location = node != 0 ? &profile->locations.items[innermost->location] : NULL;

    if (location && location->is_type)
        return (Stack){ .node = innermost->parent, .type = location->symbol->lines[0].function };
    return (Stack){ .node = node };
}

Stack *profile_stack(Profile *profile, uint32_t node, unsigned marks)
{
    Node *innermost = &profile->nodes.items[node];

    for (uint32_t index = innermost->stack; index != 0; index = profile->stacks.items[index - 1].next)
        if (profile->stacks.items[index - 1].marks == marks)
            return &profile->stacks.items[index - 1];
    if (RESERVE_ONE(profile->stacks) < 0)
        return NULL;

    Stack *stack = &profile->stacks.items[profile->stacks.count++];
    *stack = new_stack(profile, node);
    stack->marks = marks;
    stack->next = innermost->stack;
    innermost->stack = (uint32_t)profile->stacks.count;
    return stack;
}

/* The counts are not read at one instant. */
Amount stack_live(const Stack *stack)
{
    return (Amount){ fmax(stack->born.bytes - stack->dead.bytes, 0),
                     fmax(stack->born.objects - stack->dead.objects, 0) };
}

uint64_t source_line_hash(const SourceLine *line)
{
    return hash_stable(line->file, hash_stable(line->function, 1));
}

uint64_t source_line_address(uint64_t hash, const SourceLine *line, bool is_type)
{
    return (hash >> 16) + 2 * (uint64_t)line->line + is_type;
}
