/* An allocator to preload after the agent. Every request for this size gets the same block, and releasing
 * that block calls `one_block_on_release`. So a test can stage a race that is otherwise a few instructions
 * wide. */
#pragma once

enum {
    ONE_BLOCK_BYTES = 77777
};

extern void (*one_block_on_release)(void);
