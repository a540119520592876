/* Built twice. The two have their instructions at the same
 * addresses, but neither's names or unwind information fit the other. */
#include <stdlib.h>

#include "host.h"

#ifdef SECOND_PLUGIN
#define PLUGIN_FUNCTION plugin_two
#define FRAME_BYTES 1024
#else
#define PLUGIN_FUNCTION plugin_one
#define FRAME_BYTES 256
#endif

void *PLUGIN_FUNCTION(void);
void plugin_release(void *block);

void *PLUGIN_FUNCTION(void)
{
    char frame[FRAME_BYTES];

    used(frame);
    return used(malloc(BLOCK_BYTES));
}

void plugin_release(void *block)
{
    free(block);
}
