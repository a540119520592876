#pragma once

#include <sys/mman.h>

#include "harness.h"

/* Whole pages, beyond either end of which any access faults. */
static inline uint8_t *map_guarded(size_t size)
{
    const size_t guard = 16 << 20;
    uint8_t *area = mmap(NULL, size + 2 * guard, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    ck_assert(area != MAP_FAILED && mprotect(area + guard, size, PROT_READ | PROT_WRITE) == 0);
    return area + guard;
}
