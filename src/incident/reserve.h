/* Keeps the daemon able to record while the host has no memory. Start from `{ 0 }`. */
#pragma once

enum {
    RESERVE_BLOCKS = 16
};

typedef struct Reserve {
    void *blocks[RESERVE_BLOCKS];
} Reserve;

void reserve_fill(Reserve *reserve);

/* Leaves it in the allocator's hands. */
void reserve_release(Reserve *reserve);
