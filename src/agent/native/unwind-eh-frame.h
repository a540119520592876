/* Finds a function's entry in .eh_frame. Pointers in there are relative to where they lie, so a buffer's own
 * address counts. Any bytes are safe as input: nothing outside the buffer is read. */
#pragma once

#include "unwind-rule.h"

/* Searches .eh_frame_hdr for the last entry that starts at or before `address`. Returns where that entry is,
 * or 0. */
uintptr_t eh_frame_search(Reader header, uintptr_t address);

/* For an object that was linked without that header, as musl-gcc does: looks for .eh_frame in the segment,
 * and goes through it. Returns the entry that covers `address`, or 0. */
uintptr_t eh_frame_scan(Reader segment, uintptr_t address);

/* False if the entry is malformed, lies outside `segment`, or does not cover `address`. */
bool eh_frame_parse(Reader segment, uintptr_t entry, uintptr_t address, FrameProgram *ret_program);
