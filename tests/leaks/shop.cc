// A shop that takes 250 orders a second, with temporaries and a full cache. Its argument names a leak.
#include <cstdlib>
#include <cstring>
#include <map>
#include <pthread.h>
#include <string>
#include <sys/mman.h>
#include <unistd.h>
#include <vector>

static std::vector<std::string> prices(4000);
static std::map<long, std::vector<char>> orders;
static void *volatile latest;

static void look_up(size_t article)
{
    prices[article] = std::string(4000, 'p');
}

static void *work(void *)
{
    volatile char notes[40000];

    for (size_t i = 0; i < sizeof notes; i += 1000)
        notes[i] = 1;
    pause();
    return nullptr;
}

static void leak_mapping(int flags, int fd)
{
    latest = mmap(nullptr, 50000, PROT_READ | PROT_WRITE, flags, fd, 0); // mapping
    memset(latest, 1, 50000);
}

// Each block is a little larger than the hole that the last has left, and a small remainder pins that hole.
static void fragment(long batch)
{
    size_t size = 30000 + 64 * batch;
    void *blocks[2] = { memset(malloc(size), 1, size), memset(malloc(size), 1, size) };

    for (void *block : blocks)
        latest = realloc(block, 16);
}

static void leak_in_batch(const std::string &mode, long batch)
{
    pthread_t thread;

    if (mode == "mmap")
        leak_mapping(MAP_PRIVATE | MAP_ANONYMOUS, -1);
    if (mode == "thread")
        pthread_create(&thread, nullptr, work, nullptr); // thread
    if (mode == "fragments")
        fragment(batch);
    if (int fd = mode == "memfd" ? memfd_create("receipt", 0) : -1; fd >= 0 && ftruncate(fd, 50000) == 0) {
        leak_mapping(MAP_SHARED, fd);
        close(fd);
    }
}

int main(int, char **argv)
{
    const std::string mode = argv[1];

    for (size_t article = 0; article < prices.size(); article++)
        look_up(article);
    for (long number = 0;; number++) {
        if (mode != "fragments")
            look_up(random() % prices.size());
        if (mode == "map")
            orders[number].resize(2000); // map
        if (mode == "malloc")
            latest = memset(malloc(2000), 1, 2000); // malloc
        if (number % 25 == 0) {
            leak_in_batch(mode, number / 25);
            usleep(100000);
        }
    }
}
