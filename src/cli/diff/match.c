#include "cli/diff/match.h"

#include "base/hashmap.h"
#include "base/text.h"
#include "cli/diff/names.h"

/* The key of every frame that nothing identifies. */
enum {
    NAMELESS = 1
};

/* Stable, so that equal changes come in the same order in every run. */
static uint64_t mix(uint64_t key, uint64_t part)
{
    key = (key ^ part) * UINT64_C(0xbf58476d1ce4e5b9);
    return key ^ key >> 29;
}

static uint64_t text_key(const char *text, uint64_t key)
{
    for (; *text; text++)
        key = mix(key, (unsigned char)*text);
    return key;
}

static uint64_t name_key(Buffer *scratch, const char *name, bool is_native)
{
    buffer_clear(scratch);
    append_lasting_name(scratch, name, is_native);
    return text_key(buffer_text(scratch), 0);
}

static bool is_in(const SavedFrame *frame, const char *language)
{
    return frame->language && streq(frame->language, language);
}

/* An offset means something only in one build. Python's names, such as "<module>", need their file. */
static uint64_t frame_key(Buffer *scratch, const SavedFrame *frame, const Hashmap *other_builds)
{
    if (!frame->function[0])
        return hashmap_get_name(other_builds, frame->build_id) ? text_key(frame->build_id, frame->offset)
                                                               : NAMELESS;
    return text_key(is_in(frame, "python") ? path_last_component(frame->file) : "",
                    name_key(scratch, frame->function, !frame->language));
}

/* Libraries are left out, since their insides change with each version and with inlining. But V8 forgets the
 * file of a script that has ended, which makes its functions look like a library's. A function that follows
 * itself counts once, because a compiler may split one in two. */
static uint64_t calls_key(const SavedHeap *heap, const SavedStack *stack, const uint64_t *frame_keys)
{
    uint64_t key = stack->mapped, previous = 0;

    for (uint32_t i = 0; i < stack->depth; i++) {
        const SavedFrame *frame = saved_frame(heap, stack, i);
        uint64_t next = frame_keys[frame - heap->frames.items];

        if (next == previous || (frame->library && stack->site >= 0 && !is_in(frame, "javascript")))
            continue;
        key = mix(key + 1, previous = next);
    }
    return key;
}

static int add_stacks(KeyedStacks *keyed, const SavedHeap heaps[SIDES], Side side)
{
    const SavedHeap *heap = &heaps[side], *other = &heaps[side == BEFORE ? AFTER : BEFORE];
    CLEANUP(freep) uint64_t *frame_keys = calloc(heap->frames.count + 1, sizeof *frame_keys);
    CLEANUP(hashmap_done) Hashmap other_builds = { 0 };
    CLEANUP(buffer_done) Buffer scratch = { 0 };

    if (!frame_keys)
        return -ENOMEM;
    for (size_t i = 0; i < other->frames.count; i++) {
        SavedFrame *frame = &other->frames.items[i];

        if (frame->build_id[0] && hashmap_put_name(&other_builds, frame->build_id, frame) < 0)
            return -ENOMEM;
    }
    for (size_t i = 0; i < heap->frames.count; i++)
        frame_keys[i] = frame_key(&scratch, &heap->frames.items[i], &other_builds);
    for (size_t i = 0; i < heap->stacks.count; i++) {
        const SavedStack *stack = &heap->stacks.items[i];
        uint64_t key = mix(calls_key(heap, stack, frame_keys), name_key(&scratch, stack->type, false));
        uint64_t site_key =
            stack->depth > 0 ? frame_keys[saved_frame(heap, stack, MAX(stack->site, 0)) - heap->frames.items]
                             : 0;

        keyed->items[keyed->count++] = (KeyedStack){ stack, key, site_key, side, site_key == NAMELESS };
    }
    return scratch.failed ? -ENOMEM : 0;
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_keys(const void *left, const void *right)
{
    const KeyedStack *a = left, *b = right;

    return COMPARE(a->key, b->key) ?: COMPARE(b->stack->bytes, a->stack->bytes);
}

static int compare_sites(const void *left, const void *right)
{
    const KeyedStack *a = left, *b = right;

    return COMPARE(a->site_key, b->site_key) ?: compare_keys(a, b);
}

int stacks_match(const SavedHeap heaps[SIDES], KeyedStacks *ret)
{
    CLEANUP(freep)
    KeyedStack *items = calloc(heaps[BEFORE].stacks.count + heaps[AFTER].stacks.count + 1, sizeof *items);
    KeyedStacks keyed = { items, 0 };

    if (!items || add_stacks(&keyed, heaps, BEFORE) < 0 || add_stacks(&keyed, heaps, AFTER) < 0)
        return -ENOMEM;

    /* Where one profile lacks a file's name, the two may disagree about a stack's site. */
    qsort(items, keyed.count, sizeof *items, compare_keys);
    for (size_t i = 1; i < keyed.count; i++)
        if (items[i].key == items[i - 1].key)
            items[i].site_key = items[i - 1].site_key;
    qsort(items, keyed.count, sizeof *items, compare_sites);
    *ret = (KeyedStacks){ TAKE_POINTER(items), keyed.count };
    return 0;
}
