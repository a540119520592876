/* Follows what the host maps by itself. Mappings are sampled by their size as blocks are, and the daemon
 * finds out how much of each is resident. */
#pragma once

#include <stdbool.h>
#include <sys/syscall.h>

/* For a host that goes through syscall(). Where a word has 32 bits, these take other arguments. */
static inline bool mappings_follow_call(long number)
{
#ifdef __LP64__
    return number == SYS_mmap || number == SYS_munmap || number == SYS_mremap;
#else
    return false && number;
#endif
}

long mappings_pass_call(long number, const long arguments[static 6], const void *caller);
