/* The walk on x86-64. Unwind information can be wrong, above all in code that switches stacks, so a word is
 * read only where it is known to be mapped. On a thread's own stack that is everything above the stack
 * pointer. Where a fiber's or an alternate stack ends cannot be known, so there each further page is probed.
 */
#include "unwind-object.h"

#if UNWIND_HAS_OWN_WALK

#include <ucontext.h>

#include "unwind-bounds.h"
#include "unwind-cache.h"
#include "unwind-eh-frame.h"

enum {
    PAGE_BYTES = 4096,
    RED_ZONE_BYTES = 128,    /* below rsp; a function's last instructions still have their saved rbp there */
    LOADER_FRAME_BYTES = 64, /* above the loader's outermost frame, which has no unwind information */
};

typedef struct Walk {
    uintptr_t return_address;
    uintptr_t rsp;
    uintptr_t rbp; /* 0 if it is lost */

    uintptr_t readable_start;
    uintptr_t readable_end;
    bool knows_end;       /* of the stack that it is on */
    bool only_own_frames; /* so far, and on a stack whose end is not known */

    UnwindObject object; /* of the last frame, and likely of the next */
    uint64_t identity;
} Walk;

static UnwindProbe *is_readable;

/* Where makecontext() has a fiber's function return to. No call comes before that address. */
static uintptr_t fiber_exit;

static uintptr_t page_end(uintptr_t address)
{
    return (address | (PAGE_BYTES - 1)) + 1;
}

/* ASan would object to reading other functions' frames. */
__attribute__((no_sanitize("address"))) static bool load(Walk *walk, uintptr_t address, uintptr_t *ret)
{
    if (address % sizeof *ret != 0)
        return false;
    if (address < walk->readable_start || address >= walk->readable_end) {
        if (walk->knows_end || !is_readable || address < walk->rsp - RED_ZONE_BYTES || !is_readable(address))
            return false;
        walk->readable_end = page_end(address);
        walk->readable_start = walk->readable_end - PAGE_BYTES;
    }
    *ret = *(const uintptr_t *)address; /* NOLINT(performance-no-int-to-ptr) */
    return true;
}

static uintptr_t find_entry(const UnwindObject *object, uintptr_t address)
{
    uintptr_t header = (uintptr_t)object->eh_frame_header, entry = 0;

    if (header != 0 || unwind_is_libc(address))
        return eh_frame_search(reader_from(unwind_object_segment(object, header), header), address);

    for (size_t i = 0; i < object->header_count && entry == 0; i++) {
        const ElfW(Phdr) *segment = &object->headers[i];

        if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W))
            entry = eh_frame_scan(unwind_object_segment(object, object->bias + segment->p_vaddr), address);
    }
    return entry;
}

/* Not inlined, so that its locals take stack only on a miss. */
__attribute__((noinline)) static UnwindRule parse_rule(const UnwindObject *object, uintptr_t address)
{
    uintptr_t entry = find_entry(object, address);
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

static bool load_interrupted(Walk *walk, int number, uintptr_t *ret)
{
    return load(walk, walk->rsp + offsetof(ucontext_t, uc_mcontext.gregs) + number * sizeof(greg_t), ret);
}

static bool leave_signal_frame(Walk *walk)
{
    uintptr_t rip, rsp;

    if (!load_interrupted(walk, REG_RIP, &rip) || !load_interrupted(walk, REG_RSP, &rsp) ||
        !load_interrupted(walk, REG_RBP, &walk->rbp))
        return false;

    /* The handler may have had a stack of its own. If the one that it interrupted is unknown, even its first
     * page is probed: the signal may be for running off that stack. */
    uintptr_t end = unwind_bounds_stack_end(rsp - RED_ZONE_BYTES);
    walk->knows_end = end != 0;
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

/* musl has no unwind information, so a walk that has passed the host's frames ends in it. */
static bool is_outermost(const Walk *walk, UnwindRule rule, uintptr_t inner_frame)
{
#ifndef __GLIBC__
    if (unwind_is_libc(walk->return_address) && !unwind_is_own_code(inner_frame))
        return true;
#endif
    (void)inner_frame;
    return rule.flags & RULE_OUTERMOST ||
           (walk->knows_end && walk->readable_end - walk->rsp <= LOADER_FRAME_BYTES);
}

#ifdef __GLIBC__
static uintptr_t find_fiber_exit(void)
{
    uintptr_t stack[16] = { 0 };
    ucontext_t context = { .uc_stack = { .ss_sp = stack, .ss_size = sizeof stack } };

    makecontext(&context, unwind_objects_init, 0);
    return stack[((uintptr_t)context.uc_mcontext.gregs[REG_RSP] - (uintptr_t)stack) / sizeof *stack];
}
#endif

void unwind_init(UnwindProbe *probe)
{
    is_readable = probe;
    unwind_objects_init();
    unwind_bounds_init();
#ifdef __GLIBC__
    fiber_exit = find_fiber_exit();
#endif
}

__attribute__((noinline)) size_t unwind_stack(uintptr_t *return_addresses, size_t max, bool *ret_is_whole)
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

    walk.knows_end = walk.readable_end != 0;
    if (!walk.knows_end) {
        walk.readable_end = page_end(walk.rsp - 1);
        walk.only_own_frames = true;
    }
    *ret_is_whole = false;
    while (count < max) {
        if ((*ret_is_whole = walk.return_address == 0 || walk.return_address == fiber_exit))
            break;
        return_addresses[count++] = walk.return_address;

        UnwindRule rule = find_rule(&walk, walk.return_address - 1);
        if (!(rule.flags & RULE_VALID)) {
            *ret_is_whole = is_outermost(&walk, rule, count > 1 ? return_addresses[count - 2] : 0);
            break;
        }
        if (!(rule.flags & RULE_SIGNAL ? leave_signal_frame(&walk) : leave_frame(&walk, rule)))
            break;
    }
    return count;
}

#endif
