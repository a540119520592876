#include "incident/reserve.h"

#include "base/macros.h"
#include "base/own-memory.h"

/* Small enough to come from the heap, and so to stay ours when it is freed. */
enum {
    BLOCK_BYTES = 64 << 10
};

/* Unless they are locked, touched pages would only be swapped out. Untouched, they still count under strict
 * overcommit. */
void reserve_fill(Reserve *reserve)
{
    for (int i = 0; i < RESERVE_BLOCKS; i++)
        if (!reserve->blocks[i] && (reserve->blocks[i] = malloc(BLOCK_BYTES)) && own_memory_is_locked())
            explicit_bzero(reserve->blocks[i], BLOCK_BYTES);
}

void reserve_release(Reserve *reserve)
{
    for (int i = 0; i < RESERVE_BLOCKS; i++)
        free(TAKE_POINTER(reserve->blocks[i]));
}
