#include "cli/eat/shapes.h"

#include "base/macros.h"

/* Each shape calls malloc from a function of its own, whose name then heads its stack in a heap profile. */
#define OWN_FRAME __attribute__((noinline))

enum {
    MIN_BLOCK_BYTES = 64,
    LIST_NODE_BYTES = 256,
    TREE_NODE_BYTES = 128,
    MAX_STRING_BYTES = 4096,
    GARBAGE_BYTES = 16 << 10,
    TOUCH_STEP_BYTES = 64 << 10,
    MALLOC_ALIGNMENT = 16,
    MAYBE_MAPPED_BYTES = 64 << 10,
};

struct ListNode {
    ListNode *next;
    uint64_t payload[];
};

struct TreeNode {
    TreeNode *children[2];
    uint64_t payload[];
};

/* SplitMix64. No two pages are alike and none compresses, so neither KSM nor zram can make them free. */
static uint64_t next_noise(Allocations *held)
{
    uint64_t z = held->noise += 0x9e3779b97f4a7c15;

    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

/* What to ask of malloc so that the block takes `bytes` with its header. A block that gets its own mapping
 * has a larger header, which must not spill into one more page. */
static size_t request_for(size_t bytes)
{
    size_t header = bytes < MAYBE_MAPPED_BYTES ? MALLOC_ALIGNMENT : 2 * MALLOC_ALIGNMENT;

    return (MAX(bytes, MIN_BLOCK_BYTES) - header) / sizeof(uint64_t) * sizeof(uint64_t);
}

/* Fills a block of request_for(bytes), and counts it. `set_bits` are set in every word. */
static void touch(Allocations *held, void *block, size_t bytes, uint64_t set_bits)
{
    volatile uint64_t *words = block; /* or the compiler would leave out garbage altogether */
    size_t count = request_for(bytes) / sizeof *words, step = TOUCH_STEP_BYTES / sizeof *words;

    for (size_t start = 0; start < count; start += step) {
        size_t end = MIN(start + step, count);

        for (size_t i = start; i < end; i++)
            words[i] = next_noise(held) | set_bits;
        *held->obtained_bytes += end < count ? TOUCH_STEP_BYTES : bytes - start * sizeof *words;
    }
}

static void keep(Allocations *held, ListNode *node)
{
    node->next = held->newest;
    held->newest = node;
}

static OWN_FRAME bool eat_array(Allocations *held, size_t bytes)
{
    ListNode *array = malloc(request_for(bytes));

    if (!array)
        return false;
    touch(held, array, bytes, 0);
    keep(held, array);
    return true;
}

static OWN_FRAME bool eat_string(Allocations *held, size_t bytes)
{
    ListNode *string = malloc(request_for(bytes));

    if (!string)
        return false;
    touch(held, string, bytes, 0x4040404040404040); /* no byte is 0 */
    ((char *)string)[request_for(bytes) - 1] = '\0';
    keep(held, string);
    return true;
}

static OWN_FRAME bool eat_list_node(Allocations *held, size_t bytes)
{
    ListNode *node = malloc(request_for(bytes));

    if (!node)
        return false;
    touch(held, node, bytes, 0);
    keep(held, node);
    return true;
}

/* The tree fills level by level: after its leading 1, the bits of a node's number are the way to it. */
static OWN_FRAME bool eat_tree_node(Allocations *held, size_t bytes)
{
    TreeNode *node = malloc(request_for(bytes)), **place = &held->root;

    if (!node)
        return false;
    touch(held, node, bytes, 0);
    node->children[0] = node->children[1] = NULL;

    uint64_t number = ++held->tree_nodes;
    for (int bit = 62 - __builtin_clzll(number); bit >= 0; bit--)
        place = &(*place)->children[number >> bit & 1];
    *place = node;
    return true;
}

static OWN_FRAME bool churn_garbage(Allocations *held, size_t bytes)
{
    void *block = malloc(request_for(bytes));

    if (!block)
        return false;
    touch(held, block, bytes, 0);
    free(block);
    return true;
}

/* Takes a chunk as many blocks, whose sizes are even between two bounds. The last takes up any sliver. */
static bool take_blocks(Allocations *held, size_t bytes, size_t least, size_t most,
                        bool (*take)(Allocations *, size_t))
{
    while (bytes > 0) {
        size_t block = least + next_noise(held) % (most - least + 1) / MALLOC_ALIGNMENT * MALLOC_ALIGNMENT;

        if (block + MIN_BLOCK_BYTES > bytes)
            block = bytes;
        if (!take(held, block))
            return false;
        bytes -= block;
    }
    return true;
}

static bool eat_strings(Allocations *held, size_t bytes)
{
    return take_blocks(held, bytes, MIN_BLOCK_BYTES, MAX_STRING_BYTES, eat_string);
}

static bool grow_list(Allocations *held, size_t bytes)
{
    return take_blocks(held, bytes, LIST_NODE_BYTES, LIST_NODE_BYTES, eat_list_node);
}

static bool grow_tree(Allocations *held, size_t bytes)
{
    return take_blocks(held, bytes, TREE_NODE_BYTES, TREE_NODE_BYTES, eat_tree_node);
}

static bool make_garbage(Allocations *held, size_t bytes)
{
    return take_blocks(held, bytes, MIN_BLOCK_BYTES, GARBAGE_BYTES, churn_garbage);
}

const Shape *shape_from_name(const char *name)
{
    static const Shape shapes[] = {
        { "array", true, eat_array }, { "string", true, eat_strings },    { "list", true, grow_list },
        { "tree", true, grow_tree },  { "garbage", false, make_garbage },
    };

    for (size_t i = 0; i < ARRAY_SIZE(shapes); i++)
        if (!name || streq(shapes[i].name, name))
            return &shapes[i];
    return NULL;
}
