/* A dlsym that allocates, as glibc's did before 2.34, to preload after the agent. It keeps its first blocks
 * until exit, when the agent has long since found the real allocator, and then grows and frees them. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "host.h"

static char *kept[4];
static size_t calls;

void *dlsym(void *handle, const char *name)
{
    void *(*real_dlsym)(void *, const char *) = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34");
    char *block = used(calloc(1, 32));

    if (!block || block[31] != 0)
        abort();
    memcpy(block, "kept", sizeof "kept");
    block = used(realloc(block, 48));
    if (calls < sizeof kept / sizeof *kept)
        kept[calls++] = block;
    else
        free(block);
    free(used(malloc(16)));
    return used(real_dlsym(handle, name));
}

__attribute__((destructor)) static void release(void)
{
    for (size_t i = 0; i < calls; i++) {
        char *block = i % 2 ? used(realloc(kept[i], BLOCK_BYTES)) : kept[i];

        if (strcmp(block, "kept") != 0)
            abort();
        free(block);
    }
    printf("released %zu\n", calls);
}
