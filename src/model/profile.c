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
    /* A location's key has 16 bits for the module. */
    MAX_MODULES = 1 << 16,
    /* About what a node costs, with its share of the indexes. */
    TEXT_BYTES_PER_NODE = 64,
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
    return TAKE_POINTER(profile);
}

static void drop_indexes(Profile *profile)
{
    hashmap_done(&profile->module_by_key);
    hashmap_done(&profile->location_by_key);
    hashmap_done(&profile->node_by_key);
}

void profile_free(Profile *profile)
{
    if (!profile)
        return;
    drop_indexes(profile);
    for (size_t i = 0; i < profile->locations.count; i++)
        if (profile->modules.items[profile->locations.items[i].module].named)
            free((Symbol *)profile->locations.items[i].symbol);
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
    added->key = TAKE_POINTER(key.data);
    added->path = strchr(added->key, ':') + 1;
    return (int)count;
}

static int find_location(Profile *profile, uint32_t module, uint64_t offset)
{
    uint64_t key = table_frame(module, offset);
    int index = value_to_index(hashmap_get(&profile->location_by_key, key));

    if (index >= 0)
        return index;
    if (RESERVE_ONE(profile->locations) < 0 ||
        hashmap_put(&profile->location_by_key, key, index_to_value(profile->locations.count)) < 0)
        return -ENOMEM;
    profile->locations.items[profile->locations.count] = (Location){ .module = module, .offset = offset };
    return (int)profile->locations.count++;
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
    symbol->count = 1;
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
    profile->nodes_read += size / TEXT_BYTES_PER_NODE;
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

Stack *profile_stack(Profile *profile, uint32_t node)
{
    Node *innermost = &profile->nodes.items[node];

    if (innermost->stack == 0) {
        if (RESERVE_ONE(profile->stacks) < 0)
            return NULL;
        profile->stacks.items[profile->stacks.count++] = new_stack(profile, node);
        innermost->stack = (uint32_t)profile->stacks.count;
    }
    return &profile->stacks.items[innermost->stack - 1];
}

/* The counts are not read at one instant. */
Amount stack_live(const Stack *stack)
{
    return (Amount){ fmax(stack->born.bytes - stack->dead.bytes, 0),
                     fmax(stack->born.objects - stack->dead.objects, 0) };
}

static int compare_stacks(const void *left, const void *right)
{
    const Stack *a = left, *b = right;

    if (a->rank != b->rank)
        return a->rank > b->rank ? -1 : 1;
    if (a->node != b->node)
        return a->node < b->node ? -1 : 1;
    return strcmp(a->type ? a->type : "", b->type ? b->type : "");
}

static Amount amount_in(const Stack *stack, HeapView view)
{
    switch (view) {
    case VIEW_RECENT_GARBAGE:
        return stack->recent_garbage;
    case VIEW_FREQUENT_GARBAGE:
        return stack->dead;
    case VIEW_ALL:
        return stack->born;
    default:
        return stack_live(stack);
    }
}

/* Stacks share their outer frames, so this stops where another has been. */
static void mark_used(Profile *profile, uint32_t index)
{
    for (Node *nodes = profile->nodes.items; index != 0 && !nodes[index].used; index = nodes[index].parent) {
        nodes[index].used = true;
        profile->locations.items[nodes[index].location].used = true;
    }
}

void profile_select(Profile *profile, HeapView view, size_t limit)
{
    Stack *stacks = profile->stacks.items;
    size_t kept = 0;

    drop_indexes(profile);
    for (size_t i = 0; i < profile->stacks.count; i++) {
        Stack stack = stacks[i];

        stack.shown = amount_in(&stack, view);
        stack.growth_bytes_per_second = climb_rate(&stack.climb);
        stack.rank = view == VIEW_GROWTH ? stack.growth_bytes_per_second : stack.shown.bytes;
        if (stack.rank > 0)
            stacks[kept++] = stack;
    }
    if (kept > 0)
        qsort(stacks, kept, sizeof *stacks, compare_stacks);
    profile->stacks.count = MIN(kept, view == VIEW_FREQUENT_GARBAGE ? MIN(limit, profile->garbage) : limit);

    for (size_t i = 0; i < profile->stacks.count; i++)
        mark_used(profile, stacks[i].node);
}

StackList profile_select_copy(Profile *profile, HeapView view, size_t limit)
{
    StackList all = profile->stacks,
              chosen = { malloc((all.count + 1) * sizeof(Stack)), all.count, all.count };

    if (!chosen.items)
        return (StackList){ 0 };
    if (all.count > 0)
        memcpy(chosen.items, all.items, all.count * sizeof(Stack));
    profile->stacks = chosen;
    profile_select(profile, view, limit);
    chosen.count = chosen.capacity = profile->stacks.count;
    profile->stacks = all;

    Stack *smaller = realloc(chosen.items, (chosen.count + 1) * sizeof(Stack));
    chosen.items = smaller ? smaller : chosen.items;
    return chosen;
}

uint64_t source_line_hash(const SourceLine *line)
{
    return hash_stable(line->file, hash_stable(line->function, 1));
}

uint64_t source_line_address(uint64_t hash, const SourceLine *line, bool is_type)
{
    return (hash >> 16) + 2 * (uint64_t)line->line + is_type;
}
