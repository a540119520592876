/* The unwinder's tables. The input is a 16-bit address, and then an image with .eh_frame_hdr at its start. */

#include "agent/native/unwind-eh-frame.h"
#include "agent/native/unwind-object.h"
#include "fuzz.h"

static bool lies_in(Reader part, Reader whole)
{
    return part.next >= whole.next && part.next + part.left <= whole.next + whole.left;
}

static void look_up(Reader image, uintptr_t address)
{
    FrameProgram program;

    if (!eh_frame_parse(image, eh_frame_search(image, address) ?: eh_frame_scan(image, address), address,
                        &program))
        return;
    require(lies_in(program.common_instructions, image) && lies_in(program.instructions, image));

    UnwindRule rule = unwind_rule_at(&program, address);
    require(rule.flags == 0 || rule.flags == RULE_OUTERMOST || (rule.flags & RULE_VALID));
    require(__builtin_popcount(rule.flags & (RULE_RBP_AT_CFA | RULE_RBP_AT_RBP | RULE_RBP_LOST)) <= 1);
}

static void read_as_notes(Reader image, size_t alignment)
{
    const ElfW(Phdr) headers[] = {
        { .p_type = PT_LOAD, .p_flags = PF_R, .p_filesz = image.left },
        { .p_type = PT_NOTE, .p_filesz = image.left, .p_align = alignment },
    };
    UnwindObject object = { .bias = (uintptr_t)image.next, .headers = headers, .header_count = 2 };
    Reader build_id = { 0 };

    build_id.left = unwind_object_build_id(&object, &build_id.next);
    require(build_id.left == 0 || lies_in(build_id, image));
}

void fuzz_one(char *data, size_t size)
{
    uint16_t offset;

    if (size <= sizeof offset)
        return;
    memcpy(&offset, data, sizeof offset);
    size -= sizeof offset;

    /* Of its exact size, so that the sanitizer sees a read past either end. */
    CLEANUP(freep) uint8_t *copy = malloc(size);
    Reader image = { .next = memcpy(copy, data + sizeof offset, size), .left = size };
    look_up(image, (uintptr_t)copy + offset);
    read_as_notes(image, offset % 2 ? 8 : 4);
}
