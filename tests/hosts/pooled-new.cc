// An operator new for one thread, which serves small blocks from a pool and calls malloc() for the rest.
#include <cstdint>
#include <cstdlib>

static const size_t SMALL_BYTES = 64;

alignas(SMALL_BYTES) static char pool[32 << 20];
static size_t used;

void *operator new(size_t size)
{
    if (size > SMALL_BYTES || used == sizeof(pool))
        return malloc(size);
    used += SMALL_BYTES;
    return pool + used - SMALL_BYTES;
}

void operator delete(void *block) noexcept
{
    if (reinterpret_cast<uintptr_t>(block) - reinterpret_cast<uintptr_t>(pool) >= sizeof(pool))
        free(block);
}
