// A plugin whose operators new and delete accept only each other's blocks. It grows a string as it is loaded,
// so that it deletes what libstdc++ allocated.
#include <cstdlib>
#include <string>

static const size_t HEADER_BYTES = 16;

static int own_calls;

void *operator new(size_t size)
{
    own_calls++;
    return static_cast<char *>(malloc(size + HEADER_BYTES)) + HEADER_BYTES;
}

void operator delete(void *block) noexcept
{
    if (block)
        free(static_cast<char *>(block) - HEADER_BYTES);
}

void operator delete(void *block, size_t) noexcept
{
    operator delete(block);
}

extern "C" __attribute__((constructor)) void grow_string()
{
    std::string text(100, 'x');

    text.append(100000, 'y');
    new std::string(text);
    if (own_calls == 0)
        abort();
}
