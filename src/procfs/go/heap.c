#include "procfs/go/heap.h"

#include "base/buffer.h"

#define MAX_HEAP_BYTES (UINT64_C(1) << 48)

/* sweep.active, once all that the latest collection found has been freed. */
#define SWEEP_IS_DONE 0x80000000

enum {
    MEMORY_PROFILE = 1,
    MAX_DEPTH = 1024,
    MAX_BUCKETS = 1 << 18,
    USUAL_DEPTH = 32,
    FUTURE_CYCLES = 3,

    MAX_READ_GOROUTINES = 2048,
    MAX_GOROUTINES = 1 << 26,
    GOROUTINE_WORDS = 56,
    /* Before this come its stack, its registers and other pointers. */
    FIRST_STATUS_WORD = 14,
    STATUS_BITS = 0xfff,
    MAX_STATUS = 15,
    STATUS_DEAD = 6,
    STATUS_DEAD_EXTRA = 11,
};

/* runtime.bucket, which its stack and then its cycles follow. */
typedef struct BucketHead {
    uint64_t next_in_chain;
    uint64_t next;
    uint64_t type;
    uint64_t hash;
    uint64_t object_bytes;
    uint64_t depth;
} BucketHead;

/* The first is published. Go counts into the others, and adds each to the first a collection or two later. */
typedef struct Cycle {
    uint64_t allocated;
    uint64_t freed;
    uint64_t allocated_bytes;
    uint64_t freed_bytes;
} Cycles[1 + FUTURE_CYCLES];

/* Which words of a runtime.g are which. */
typedef struct GoroutineLayout {
    size_t status;
    size_t function; /* its starter is two before */
} GoroutineLayout;

int go_read_heap(const GoImage *image, const GoVariables *variables, GoHeap *ret)
{
    uint64_t words[8]; /* lastHeapGoal, heapLive, five others, heapMarked */
    uint64_t limit = go_memory_word(image, variables->controller + 8);

    if (!go_memory_read(image, variables->heap_live - 8, words, sizeof words))
        return -ESRCH;
    *ret = (GoHeap){ (int64_t)go_memory_word(image, variables->sample_bytes), words[1], words[7],
                     words[0] < MAX_HEAP_BYTES ? words[0] : 0, limit < MAX_HEAP_BYTES ? limit : 0 };
    return ret->used_bytes < MAX_HEAP_BYTES && ret->marked_bytes < MAX_HEAP_BYTES ? 0 : -EPROTO;
}

GoPhase go_read_phase(const GoImage *image, const GoVariables *variables)
{
    uint32_t cycle = (uint32_t)go_memory_word(image, variables->cycle);

    return (GoPhase){ cycle >> 1, (uint32_t)go_memory_word(image, variables->sweepers) == SWEEP_IS_DONE,
                      cycle & 1 };
}

static bool read_bucket(const GoImage *image, uint64_t address, BucketHead *ret_head, Cycles ret_cycles)
{
    uint64_t words[sizeof(BucketHead) / 8 + USUAL_DEPTH + sizeof(Cycles) / 8];
    bool is_whole = go_memory_read(image, address, words, sizeof words);

    memcpy(ret_head, words, sizeof *ret_head);
    if (ret_head->type != MEMORY_PROFILE || ret_head->depth > MAX_DEPTH)
        return false;
    if (!is_whole || ret_head->depth > USUAL_DEPTH)
        return go_memory_read(image, address + sizeof *ret_head + 8 * ret_head->depth, ret_cycles,
                              sizeof(Cycles));
    memcpy(ret_cycles, words + sizeof *ret_head / 8 + ret_head->depth, sizeof(Cycles));
    return true;
}

/* Once the sweep is done, the next cycle is complete too. runtime.GC() would publish it, and nothing else
 * does. */
static GoBucket count_bucket(uint64_t address, const BucketHead *head, const Cycles cycles, GoPhase phase)
{
    GoBucket bucket = { address + sizeof *head, (uint32_t)head->depth, head->object_bytes,
                        cycles[0].allocated, cycles[0].freed };

    if (phase.is_swept) {
        bucket.allocated += cycles[1 + (phase.cycle + 1) % FUTURE_CYCLES].allocated;
        bucket.freed += cycles[1 + (phase.cycle + 1) % FUTURE_CYCLES].freed;
    }
    return bucket;
}

static int read_buckets(const GoImage *image, uint64_t address, GoPhase phase, GoProfile *profile)
{
    size_t capacity = profile->count, misfits = 0;
    BucketHead head;
    Cycles cycles;

    for (profile->count = 0; address != 0; address = head.next) {
        if (profile->count == MAX_BUCKETS || !read_bucket(image, address, &head, cycles))
            return -EPROTO;
        if (array_reserve(&profile->buckets, &capacity, profile->count + 1, sizeof(GoBucket)) < 0)
            return -ENOMEM;
        profile->buckets[profile->count++] = count_bucket(address, &head, cycles, phase);
        misfits += cycles[0].allocated_bytes != cycles[0].allocated * head.object_bytes;
    }
    for (size_t i = 0; i < profile->count / 2; i++) {
        GoBucket newer = profile->buckets[i];

        profile->buckets[i] = profile->buckets[profile->count - 1 - i];
        profile->buckets[profile->count - 1 - i] = newer;
    }
    profile->collections = phase.cycle + phase.is_swept;

    /* One may be caught while it is being written. */
    return misfits > 1 + profile->count / 8 ? -EPROTO : 0;
}

int go_read_profile(const GoImage *image, const GoVariables *variables, GoProfile *ret)
{
    GoPhase phase = go_read_phase(image, variables);
    GoProfile profile = { 0 };
    int r = read_buckets(image, go_memory_word(image, variables->buckets), phase, &profile);
    GoPhase after = go_read_phase(image, variables);

    /* A collection has ended meanwhile, so only what is published can be trusted. */
    if (r == 0 && phase.is_swept && after.cycle != phase.cycle)
        r = read_buckets(image, go_memory_word(image, variables->buckets), (GoPhase){ .cycle = after.cycle },
                         &profile);
    if (r < 0)
        free(profile.buckets);
    else
        *ret = profile;
    return r;
}

/* The layout changes with most versions, but the first goroutine shows it: its status comes before its ID,
 * which is 1, and it runs runtime.main. */
static bool find_layout(const GoImage *image, uint64_t first, uint64_t main, GoroutineLayout *ret)
{
    uint64_t words[GOROUTINE_WORDS];

    *ret = (GoroutineLayout){ 0, 0 };
    go_memory_read(image, first, words, sizeof words);
    for (size_t i = FIRST_STATUS_WORD; i + 1 < GOROUTINE_WORDS && ret->function == 0; i++)
        if (ret->status == 0 && words[i + 1] == 1 && (words[i] & ~(uint64_t)0x1000) - 1 < MAX_STATUS)
            ret->status = i;
        else if (ret->status != 0 && words[i] == main)
            ret->function = i;
    return ret->function != 0;
}

static void join_crowd(GoCrowd *crowds, size_t *count, GoCrowd one)
{
    size_t i = 0;

    while (i < *count && (crowds[i].starter != one.starter || crowds[i].function != one.function))
        i++;
    if (i == GO_MAX_CROWDS)
        i = 0;
    else if (i == *count)
        crowds[(*count)++] = (GoCrowd){ one.starter, one.function, 0, 0 };
    crowds[i].count += one.count;
    crowds[i].stack_bytes += one.stack_bytes;
}

/* One from each stretch of the list. Which one varies, since goroutines of two kinds often take turns there.
 */
int go_read_goroutines(const GoImage *image, const GoVariables *variables, GoCrowd ret[static GO_MAX_CROWDS])
{
    uint64_t list[2], words[GOROUTINE_WORDS], stride = 1;
    GoroutineLayout layout;
    size_t count = 1;

    if (!go_memory_read(image, variables->goroutines, list, sizeof list) || list[1] > MAX_GOROUTINES ||
        !find_layout(image, go_memory_word(image, list[0]), variables->main, &layout))
        return -EPROTO;
    ret[0] = (GoCrowd){ 0 };
    while (list[1] / stride > MAX_READ_GOROUTINES)
        stride *= 2;
    for (uint64_t first = 0; first < list[1]; first += stride) {
        uint64_t weight = MIN(stride, list[1] - first);
        uint64_t index = first + (first * UINT64_C(0x9e3779b97f4a7c15) >> 32) % weight;

        if (!go_memory_read(image, go_memory_word(image, list[0] + 8 * index), words,
                            8 * (layout.function + 1)))
            continue;

        uint64_t status = words[layout.status] & STATUS_BITS, bytes = words[1] - words[0];
        if (status != 0 && status != STATUS_DEAD && status != STATUS_DEAD_EXTRA && bytes <= UINT32_MAX)
            join_crowd(ret, &count,
                       (GoCrowd){ words[layout.function - 2], words[layout.function], (double)weight,
                                  (double)(weight * bytes) });
    }
    return (int)count;
}
