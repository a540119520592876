/* Walks the calling thread's stack from inside malloc.
 *
 * On x86-64 with glibc, nothing here but unwind_init() allocates, locks, makes a system call or
 * changes errno, so it is safe in a signal handler, after fork and under seccomp. With musl it takes the
 * loader's lock for reading. On other processors libgcc stands in, and it may lock and allocate.
 */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A loaded ELF object. The pointers are the loader's, and last until it is unloaded. */
typedef struct UnwindObject {
    uintptr_t start;
    uintptr_t end;
    uintptr_t bias;   /* an address in memory less the same in the file's numbering */
    const char *path; /* as the loader has it: empty for the main program, and perhaps relative */
    const uint8_t *eh_frame_header; /* NULL if it has none */
    const ElfW(Phdr) * headers;
    size_t header_count; /* 0 if they cannot be found */
} UnwindObject;

/* Whether a word may be read. It is asked once for each page of a stack whose end is unknown, as a fiber's
 * is. */
typedef bool UnwindProbe(uintptr_t address);

/* Call once, before the rest. It may allocate. Without a probe, a walk on such a stack ends with the page
 * that holds the host's innermost return address. */
void unwind_init(UnwindProbe *probe);

/* Before glibc 2.35, objects are sought in the loader's list, whose entries must not be freed meanwhile. Call
 * this after unwind_init(), with the pointer through which every free() jumps, to have that ensured.
 * Otherwise only libraries that were loaded early are found there. With a later glibc it does nothing. */
typedef void UnwindFree(void *block);
void unwind_guard_free(UnwindFree **slot);
void unwind_in_child(void);

/* Stores at most `max` return addresses, innermost first, and returns how many. The first is in the function
 * that called this. Each, less one, lies in the instruction that its frame was executing, also where a signal
 * interrupted it. The walk ends at the first address that has no unwind information, such as a JIT's. It is
 * whole if it has reached the start of the thread or fiber. */
size_t unwind_stack(uintptr_t *return_addresses, size_t max, bool *ret_is_whole);

/* False if no loaded object holds the address. */
bool unwind_find_object(uintptr_t address, UnwindObject *ret_object);

/* The length of the object's GNU build ID, or 0 if it has none. */
size_t unwind_object_build_id(const UnwindObject *object, const uint8_t **ret_build_id);
