#include "model/selection.h"

#include <errno.h>
#include <math.h>

#include "model/family.h"
#include "model/growth.h"
#include "model/site.h"

enum {
    /* For each stack that is wanted, and beside those. A loop that is unrolled gives about ten of one. */
    CANDIDATES_EACH = 4,
    SPARE_CANDIDATES = 32,
    /* Each of them may be too thin to show that it grows. */
    SPARE_CLIMBERS = 256,

    NOTHING = 1,
};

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

static int compare_stacks(const void *left, const void *right)
{
    const Stack *a = left, *b = right;

    if (a->rank != b->rank)
        return a->rank > b->rank ? -1 : 1;
    if (a->node != b->node)
        return a->node < b->node ? -1 : 1;
    return strcmp(a->type ?: "", b->type ?: "") ?: (int)a->marks - (int)b->marks;
}

/* A candidate for growth comes before any other if it climbs already. */
static void rank_stacks(Profile *profile, HeapView view, size_t limit, bool as_candidates)
{
    Stack *stacks = profile->stacks.items;
    size_t kept = 0;

    for (size_t i = 0; i < profile->stacks.count; i++) {
        Stack stack = stacks[i];

        stack.shown = amount_in(&stack, view);
        stack.growth_bytes_per_second = climb_rate(&stack.climb);
        stack.rank = view == VIEW_GROWTH ? stack.growth_bytes_per_second : stack.shown.bytes;
        if (view == VIEW_GROWTH && as_candidates)
            stack.rank = stack.rank > 0 ? 1 + stack.rank : 1 - 1 / (1 + climb_largest_rise(&stack.climb));
        if (stack.rank > 0 || profile->duration_seconds > 0)
            stacks[kept++] = stack;
    }
    if (kept > 0)
        qsort(stacks, kept, sizeof *stacks, compare_stacks);
    profile->stacks.count = MIN(kept, limit);
}

/* Stacks share their outer frames, so this stops where another has been. */
static void mark_used(Profile *profile)
{
    Node *nodes = profile->nodes.items;

    for (size_t i = 0; i < profile->stacks.count; i++)
        for (uint32_t node = profile->stacks.items[i].node; node != 0 && !nodes[node].used;
             node = nodes[node].parent) {
            nodes[node].used = true;
            profile->locations.items[nodes[node].location].used = true;
        }
}

static void end_adding(Profile *profile)
{
    if (profile->is_judged)
        return;
    profile_drop_indexes(profile);
    family_end(profile);
    growth_offset_falls(profile);
    profile->is_judged = true;
}

static size_t limit_in(const Profile *profile, HeapView view, size_t limit)
{
    return view == VIEW_FREQUENT_GARBAGE ? MIN(limit, profile->garbage) : limit;
}

void profile_narrow(Profile *profile, HeapView view, size_t limit)
{
    size_t wanted = MIN(limit_in(profile, view, limit), profile->stacks.count);
    size_t spare = view == VIEW_GROWTH ? SPARE_CLIMBERS : SPARE_CANDIDATES;

    end_adding(profile);
    rank_stacks(profile, view, view == VIEW_ALL || wanted == 0 ? wanted : CANDIDATES_EACH * wanted + spare,
                true);
    mark_used(profile);

    Stack *fewer = realloc(profile->stacks.items, (profile->stacks.count + 1) * sizeof(Stack));
    if (fewer)
        profile->stacks = (StackList){ fewer, profile->stacks.count, profile->stacks.count + 1 };
}

StackList profile_narrow_copy(Profile *profile, HeapView view, size_t limit)
{
    StackList all = profile->stacks,
              chosen = { malloc((all.count + 1) * sizeof(Stack)), all.count, all.count };

    if (!chosen.items)
        return (StackList){ 0 };
    end_adding(profile);
    if (all.count > 0)
        memcpy(chosen.items, all.items, all.count * sizeof(Stack));
    profile->stacks = chosen;
    profile_narrow(profile, view, limit);
    chosen = profile->stacks;
    profile->stacks = all;
    return chosen;
}

static uint64_t mix(uint64_t hash, uint64_t value)
{
    const uint64_t words[] = { hash, value };

    return hash_bytes(words, sizeof words);
}

static uint64_t mix_text(uint64_t hash, const char *text)
{
    return mix(hash, hash_bytes(text, strlen(text)));
}

/* An offset is shown only in place of a name. Without its library lines, a location may read as NOTHING. */
static uint64_t hash_reading(const Profile *profile, const Location *location, bool own_lines_only)
{
    const char *path = profile->modules.items[location->module].path;
    uint64_t hash = NOTHING;

    for (uint32_t i = 0; i < (location->symbol ? location->symbol->count : 1); i++) {
        const SourceLine *line = location_line(location, i);

        if (!own_lines_only || !line_is_library(path, line))
            hash = mix(mix_text(mix_text(mix_text(hash, path), line->function), line->file),
                       line->function[0] ? line->line : table_frame(location->module, location->offset));
    }
    return hash;
}

/* `readings` remembers two for each location. */
static uint64_t hash_stack(const Profile *profile, const Stack *stack, uint64_t (*readings)[2],
                           bool own_lines_only)
{
    uint64_t hash = mix_text(stack->marks, stack->type ?: "");
    const Location *location;

    STACK_FOREACH (location, profile, stack) {
        uint64_t *reading = &readings[location - profile->locations.items][own_lines_only];

        if ((*reading ?: (*reading = hash_reading(profile, location, own_lines_only))) != NOTHING)
            hash = hash * UINT64_C(0x9e3779b97f4a7c15) + *reading;
    }
    return hash;
}

static void add_amount(Amount *sum, Amount amount)
{
    sum->bytes += amount.bytes;
    sum->objects += amount.objects;
}

static void merge_into(Stack *first, const Stack *stack)
{
    add_amount(&first->born, stack->born);
    add_amount(&first->dead, stack->dead);
    add_amount(&first->recent_garbage, stack->recent_garbage);
    climb_add_share(&first->climb, &stack->climb, ~0U, 1);
    first->climb.variance += stack->climb.variance;
}

/* Stacks are told apart by a seeded 64-bit hash of what they show. One line of the user's may reach malloc()
 * by so many ways through a library that none of them is seen to grow, so for growth only the user's lines
 * count. */
static int merge_alike(Profile *profile, HeapView view)
{
    CLEANUP(freep) uint64_t(*readings)[2] = calloc(profile->locations.count + 1, sizeof *readings);
    CLEANUP(hashmap_done) Hashmap firsts = { 0 };
    Stack *stacks = profile->stacks.items;
    size_t kept = 0;

    for (size_t i = 0; readings && i < profile->stacks.count; i++) {
        bool own_lines_only = view == VIEW_GROWTH && stack_find_own_line(profile, &stacks[i]) >= 0;
        uint64_t key = hash_stack(profile, &stacks[i], readings, own_lines_only);
        Stack *first = hashmap_get(&firsts, key);
        if (first)
            merge_into(first, &stacks[i]);
        else if (hashmap_put(&firsts, key, &stacks[kept]) < 0)
            return -ENOMEM;
        else
            stacks[kept++] = stacks[i];
    }
    profile->stacks.count = kept;
    return readings ? 0 : -ENOMEM;
}

/* Readers of pprof go by addresses, and merge as their user asks. */
int profile_select(Profile *profile, HeapView view, size_t limit)
{
    int r = view == VIEW_ALL ? 0 : merge_alike(profile, view);

    if (r == 0)
        rank_stacks(profile, view, limit_in(profile, view, limit), false);
    return r;
}

void profile_mark_selected(Profile *profile)
{
    CLEANUP(freep) bool *is_used = calloc(profile->modules.count + 1, sizeof *is_used);

    for (size_t i = 0; i < profile->nodes.count; i++)
        profile->nodes.items[i].used = false;
    for (size_t i = 0; i < profile->locations.count; i++)
        profile->locations.items[i].used = false;
    mark_used(profile);

    for (size_t i = 0; is_used && i < profile->locations.count; i++)
        is_used[profile->locations.items[i].module] |= profile->locations.items[i].used;
    for (size_t i = 0; is_used && i < profile->modules.count; i++)
        if (!is_used[i])
            profile->modules.items[i].missing = MISSING_NOTHING;
}
