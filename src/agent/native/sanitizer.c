#include "agent/native/sanitizer.h"

#include <stddef.h>

#include "agent/common/attributes.h"

/* Each of them has this one. */
extern size_t allocated_size(const void *pointer) __asm__("__sanitizer_get_allocated_size")
    __attribute__((weak));

EXPORTED const char *asan_default_options(void) __asm__("__asan_default_options");

bool sanitizer_is_present(void)
{
    return allocated_size != NULL;
}

/* ASan ends a program in which any library comes before its own, in case that one takes calls from it. The
 * agent passes them all on. */
const char *asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
