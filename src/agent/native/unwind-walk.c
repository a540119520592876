/* The walk on x86-64. Unwind information can be wrong, above all in code that switches stacks, so a word is
 * read only where it is known to be mapped. On a thread's own stack that is everything above the stack
 * pointer. Where a fiber's or an alternate stack ends cannot be known, so there the walk keeps to the page
 * that holds the return address into the host. */
#include "unwind-object.h"

#if UNWIND_HAS_OWN_WALK

#include <ucontext.h>

#include "unwind-bounds.h"
#include "unwind-cache.h"
#include "unwind-eh-frame.h"

enum {
    PAGE_BYTES = 4096,
    RED_ZONE_BYTES = 128, /* below rsp; a function's last instructions still have their saved rbp there */
};

typedef struct Walk {
    uintptr_t return_address;
    uintptr_t rsp;
    uintptr_t rbp; /* 0 if it is lost */

    uintptr_t readable_start;
    uintptr_t readable_end;
    bool only_own_frames; /* so far, and on a stack whose end is not known */

    UnwindObject object; /* of the last frame, and likely of the next */
    uint64_t identity;
} Walk;

static uintptr_t page_end(uintptr_t address)
{
    return (address | (PAGE_BYTES - 1)) + 1;
}

/* ASan would object to reading other functions' frames. */
__attribute__((no_sanitize("address"))) static bool load(const Walk *walk, uintptr_t address, uintptr_t *ret)
{
    if (address < walk->readable_start || address >= walk->readable_end || address % sizeof *ret != 0)
        return false;
    *ret = *(const uintptr_t *)address; /* NOLINT(performance-no-int-to-ptr) */
    return true;
}

/* Not inlined, so that its locals take stack only on a miss. */
__attribute__((noinline)) static UnwindRule parse_rule(const UnwindObject *object, uintptr_t address)
{
    uintptr_t header = (uintptr_t)object->eh_frame_header;
    uintptr_t entry = eh_frame_search(reader_from(unwind_object_segment(object, header), header), address);
    FrameProgram program;

    if (!eh_frame_parse(unwind_object_segment(object, entry), entry, address, &program))
        return (UnwindRule){ 0 };
    return unwind_rule_at(&program, address);
}

static UnwindRule find_rule(Walk *walk, uintptr_t address)
{
    UnwindRule rule = { 0 };

    if (address < walk->object.start || address >= walk->object.end) {
        if (!unwind_find_object(address, &walk->object))
            return rule;
        walk->identity = unwind_object_identity(&walk->object);
    }
    if (walk->identity == 0)
        return parse_rule(&walk->object, address);

    uint64_t key = walk->identity ^ (address - walk->object.bias);
    if (!unwind_cache_get(key, &rule)) {
        rule = parse_rule(&walk->object, address);
        unwind_cache_put(key, rule);
    }
    return rule;
}

static bool load_interrupted(const Walk *walk, int number, uintptr_t *ret)
{
    return load(walk, walk->rsp + offsetof(ucontext_t, uc_mcontext.gregs) + number * sizeof(greg_t), ret);
}

static bool leave_signal_frame(Walk *walk)
{
    uintptr_t rip, rsp;

    if (!load_interrupted(walk, REG_RIP, &rip) || !load_interrupted(walk, REG_RSP, &rsp) ||
        !load_interrupted(walk, REG_RBP, &walk->rbp))
        return false;

    /* The handler may have had a stack of its own. If the one that it interrupted is unknown too, what was
     * readable stays so, and no more: the signal may be for running off that stack. */
    uintptr_t end = unwind_bounds_stack_end(rsp - RED_ZONE_BYTES);
    if (end != 0) {
        walk->readable_start = rsp - RED_ZONE_BYTES;
        walk->readable_end = end;
    }
    walk->rsp = rsp;
    walk->return_address = rip + 1;
    return true;
}

static bool leave_frame(Walk *walk, UnwindRule rule)
{
    uintptr_t cfa = (rule.flags & RULE_CFA_FROM_RBP ? walk->rbp : walk->rsp) + (uintptr_t)rule.cfa_offset;

    if ((rule.flags & RULE_CFA_INDIRECT) && !load(walk, cfa, &cfa))
        return false;
    cfa += rule.cfa_addend;
    if (cfa <= walk->rsp)
        return false;

    /* The agent's own unwind information is right, so its frames are mapped. */
    if (walk->only_own_frames) {
        walk->only_own_frames = unwind_is_own_code(walk->return_address);
        if (walk->only_own_frames)
            walk->readable_end = page_end(cfa - 1);
    }

    if (rule.flags & (RULE_RBP_AT_CFA | RULE_RBP_AT_RBP | RULE_RBP_LOST)) {
        uintptr_t slot = (rule.flags & RULE_RBP_AT_RBP ? walk->rbp : cfa) + (uintptr_t)rule.rbp_offset;

        if ((rule.flags & RULE_RBP_LOST) || !load(walk, slot, &walk->rbp))
            walk->rbp = 0;
    }
    walk->rsp = cfa;
    return load(walk, cfa - sizeof cfa, &walk->return_address);
}

static bool step(Walk *walk)
{
    UnwindRule rule = find_rule(walk, walk->return_address - 1);

    if (!(rule.flags & RULE_VALID))
        return false;
    return rule.flags & RULE_SIGNAL ? leave_signal_frame(walk) : leave_frame(walk, rule);
}

void unwind_init(void)
{
    unwind_objects_init();
    unwind_bounds_init();
}

__attribute__((noinline)) size_t unwind_stack(uintptr_t *return_addresses, size_t max)
{
    /* Asking for it gives this function a frame pointer: the caller's rbp, and above it the return address.
     */
    const uintptr_t *frame = __builtin_frame_address(0);
    Walk walk = {
        .return_address = (uintptr_t)__builtin_return_address(0),
        .rsp = (uintptr_t)(frame + 2),
        .rbp = frame[0],
        .readable_start = (uintptr_t)frame,
        .readable_end = unwind_bounds_stack_end((uintptr_t)frame),
    };
    size_t count = 0;

    if (walk.readable_end == 0) {
        walk.readable_end = page_end(walk.rsp - 1);
        walk.only_own_frames = true;
    }
    while (count < max && walk.return_address != 0) {
        return_addresses[count++] = walk.return_address;
        if (count == max || !step(&walk))
            break;
    }
    return count;
}

#endif
