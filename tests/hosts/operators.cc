// Calls every form of new and delete, then prints "done" and stays until its input ends. Each kept_ function
// leaves one block live, and `released` none.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <new>
#include <string_view>

constexpr std::size_t size = 128 << 10;
constexpr std::align_val_t alignment{ 256 };

#define KEEP(name, ...) \
    extern "C" void *kept_##name() \
    { \
        return __VA_ARGS__; \
    }

KEEP(new, operator new(size))
KEEP(array, operator new[](size))
KEEP(nothrow, operator new(size, std::nothrow))
KEEP(array_nothrow, operator new[](size, std::nothrow))
KEEP(aligned, operator new(size, alignment))
KEEP(array_aligned, operator new[](size, alignment))
KEEP(aligned_nothrow, operator new(size, alignment, std::nothrow))
KEEP(array_aligned_nothrow, operator new[](size, alignment, std::nothrow))

// The sizes differ, so that no block is hidden by the next one taking its address.
extern "C" void released()
{
    void *single[] = { operator new(64), operator new(128), operator new(192) };
    void *array[] = { operator new[](256), operator new[](320), operator new[](384) };
    void *aligned[] = { operator new(512, alignment), operator new(768, alignment),
                                                      operator new(1024, alignment) };
    void *aligned_array[] = { operator new[](1280, alignment), operator new[](1536, alignment),
                                                               operator new[](1792, alignment) };

    operator delete(single[0]);
    operator delete(single[1], 128);
    operator delete(single[2], std::nothrow);
    operator delete[](array[0]);
    operator delete[](array[1], 320);
    operator delete[](array[2], std::nothrow);
    operator delete(aligned[0], alignment);
    operator delete(aligned[1], 768, alignment);
    operator delete(aligned[2], alignment, std::nothrow);
    operator delete[](aligned_array[0], alignment);
    operator delete[](aligned_array[1], 1536, alignment);
    operator delete[](aligned_array[2], alignment, std::nothrow);
}

// The exception passes through the agent, which must go on sampling afterwards.
static bool failure_throws()
{
    volatile std::size_t too_much = PTRDIFF_MAX;

    std::set_new_handler([] { throw std::bad_alloc(); });
    try {
        operator delete(operator new(too_much));
    } catch (const std::bad_alloc &) {
        std::set_new_handler(nullptr);
        return operator new(too_much, std::nothrow) == nullptr;
    }
    return false;
}

// Each leaves 16 MiB live, in blocks too small for most to be samples.
#define KEEP_MANY(name, bytes, ...) \
    extern "C" void many_##name() \
    { \
        for (std::size_t size = bytes, total = 0; total < 16 << 20; total += size) \
            if (!(__VA_ARGS__)) \
                std::abort(); \
    }

KEEP_MANY(small, 64, operator new(size))
KEEP_MANY(large, 512, operator new(size))
KEEP_MANY(array, 512, operator new[](size))
KEEP_MANY(nothrow, 512, operator new(size, std::nothrow))
KEEP_MANY(aligned, 512, operator new(size, alignment))

int main(int argc, char **argv)
{
    std::string_view scenario = argc > 1 ? argv[1] : "";

    if (std::getenv("HOST_AWAITS_AGENT")) {
        std::puts("ready");
        std::fflush(stdout);
        std::getchar();
    }
    if (scenario == "many")
        for (auto keep : { many_small, many_large, many_array, many_nothrow, many_aligned })
            keep();
    if (scenario == "throw" && !failure_throws())
        return EXIT_FAILURE;
    for (auto keep : { kept_new, kept_array, kept_nothrow, kept_array_nothrow })
        if (!keep())
            return EXIT_FAILURE;
    for (auto keep : { kept_aligned, kept_array_aligned, kept_aligned_nothrow, kept_array_aligned_nothrow })
        if (reinterpret_cast<std::uintptr_t>(keep()) % static_cast<std::size_t>(alignment) != 0)
            return EXIT_FAILURE;
    released();
    std::puts("done");
    std::fflush(stdout);
    std::getchar();
}
