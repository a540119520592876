// A plugin that runs out of memory as it is loaded, under a limit of its own. If each operator new fails as
// it should, it leaves one block live.
#include <new>
#include <sys/resource.h>

static const std::size_t SMALL_BYTES = sizeof(void *);

static void *volatile kept;

static bool throws_in_the_end(void (*allocate)())
{
    try {
        for (;;)
            allocate();
    } catch (const std::bad_alloc &) {
        return true;
    }
}

extern "C" void keep_block()
{
    kept = operator new(1 << 20);
}

extern "C" __attribute__((constructor)) void survive_failures()
{
    struct rlimit before;

    // The first exception takes memory for the thread's state. A limit of 0 would mean none.
    if (!throws_in_the_end([] { throw std::bad_alloc(); }) || getrlimit(RLIMIT_DATA, &before) < 0)
        return;

    const struct rlimit tight = { 1, before.rlim_max };
    if (setrlimit(RLIMIT_DATA, &tight) < 0)
        return;

    // The last reaches the plain form from within the runtime.
    bool failed = throws_in_the_end([] { kept = operator new(SMALL_BYTES); }) &&
                  throws_in_the_end([] { kept = operator new[](SMALL_BYTES); }) &&
                  !operator new(SMALL_BYTES, std::nothrow);

    if (setrlimit(RLIMIT_DATA, &before) == 0 && failed)
        keep_block();
}
