// A plugin with a mallocx() of its own, which it expects to get when it calls that.
#include <cstdlib>

static char pool[64];

extern "C" void *mallocx(size_t, int)
{
    return pool;
}

extern "C" __attribute__((constructor)) void call_own_mallocx()
{
    if (mallocx(sizeof(pool), 0) != pool)
        abort();
}
