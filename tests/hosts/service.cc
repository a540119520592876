// Leaks as real programs do, behind libraries and beside a cache. Tests find lines by their "site:" comments.
#include <poll.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>
#include <vector>

#define THRICE(statement) statement statement statement

namespace
{

constexpr size_t entry_bytes = 20000, entries = 2000;

std::map<int, std::vector<std::string>> sessions;
void *cache[entries];
void *volatile lost;

} // namespace

extern "C" __attribute__((noinline)) void *xmalloc(size_t bytes)
{
    void *block = malloc(bytes);

    if (!block)
        abort();
    return memset(block, 1, bytes);
}

int main()
{
    pollfd input = { 0, POLLIN, 0 };

    // Slowly, so that the daemon sees it fill.
    for (auto &entry : cache) {
        entry = xmalloc(entry_bytes); // site: fill
        poll(nullptr, 0, &entry - cache < 200 ? 10 : 0);
    }
    sessions[0].emplace_back(1 << 20, 'x'); // site: session
    puts("serving");
    fflush(stdout);

    // The refreshed part of the cache grows for minutes, and faster than the leak.
    for (size_t tick = 0; poll(&input, 1, 100) == 0; tick++) {
        free(cache[tick % entries]);
        cache[tick % entries] = xmalloc(entry_bytes); // site: refresh
        THRICE(THRICE(lost = xmalloc(1500);))         // site: leak
    }
}
