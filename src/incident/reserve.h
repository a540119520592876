/* Keeps the daemon running, and able to record, while the host has no memory. Start from `{ 0 }`. */
#pragma once

#include <stdbool.h>

enum {
    RESERVE_BLOCKS = 16
};

typedef struct Reserve {
    bool locked;
    void *blocks[RESERVE_BLOCKS];
} Reserve;

/* Locks the daemon's pages as it touches them, if it may lock any amount, as under its unit. */
void reserve_lock(Reserve *reserve);

void reserve_fill(Reserve *reserve);

/* Leaves it in the allocator's hands. */
void reserve_release(Reserve *reserve);
