#include "one-block.h"

#include <stdlib.h>

#include "glibc.h"

void (*one_block_on_release)(void);

static _Alignas(max_align_t) char the_block[ONE_BLOCK_BYTES];

void *malloc(size_t size)
{
    return size == sizeof the_block ? the_block : glibc_malloc(size);
}

void free(void *ptr)
{
    if (ptr == the_block)
        one_block_on_release();
    else
        glibc_free(ptr);
}

void *realloc(void *ptr, size_t size)
{
    if (ptr != the_block)
        return glibc_realloc(ptr, size);
    one_block_on_release();
    return glibc_malloc(size);
}
