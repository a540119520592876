/* Leaks in a plugin, from threads and from a forked child, while the loader is as unhelpful as it can be:
 * `leaky-threads PLUGIN-ONE PLUGIN-TWO`. The tests build it against an old glibc. See host.h for its manners.
 */
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host.h"

enum {
    THREADS = 2,
    BLOCKS_PER_THREAD = 10,
    RELOADS = 5000,
    MAX_FILLER_PAGES = 4096,
};

static void *(*plugin_one)(void);
static char **plugin_paths;

void fail(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: expected %s\n", file, line, condition);
    _exit(EXIT_FAILURE);
}

void pause_at(const char *word)
{
    char byte;

    /* Not stdio, whose buffers would be in the profile. */
    EXPECT(write(STDOUT_FILENO, word, strlen(word)) > 0 && write(STDOUT_FILENO, "\n", 1) == 1);
    EXPECT(read(STDIN_FILENO, &byte, 1) >= 0);
}

static NAMED void *leak_in_thread(void *unused)
{
    for (int i = 0; i < BLOCKS_PER_THREAD; i++)
        used(plugin_one());
    return unused;
}

/* Of two plugins that are loaded in turn, each is at times listed before the other, and goes while the other
 * is being sought. */
static NAMED void *reload_and_allocate(void *unused)
{
    static int started;
    int which = __atomic_fetch_add(&started, 1, __ATOMIC_RELAXED) % 2;

    for (int i = 0; i < RELOADS; i++) {
        void *plugin = dlopen(plugin_paths[which], RTLD_NOW);
        void *(*allocate)(void) = plugin ? dlsym(plugin, which == 0 ? "plugin_one" : "plugin_two") : NULL;

        EXPECT(allocate);
        for (int j = 0; j < BLOCKS_PER_THREAD; j++)
            free(allocate());
        EXPECT(dlclose(plugin) == 0);
    }
    return unused;
}

static void start_all(pthread_t *threads, void *(*run)(void *))
{
    for (int i = 0; i < THREADS; i++)
        EXPECT(pthread_create(&threads[i], NULL, run, NULL) == 0);
}

static void join_all(const pthread_t *threads)
{
    for (int i = 0; i < THREADS; i++)
        EXPECT(pthread_join(threads[i], NULL) == 0);
}

static NAMED void leak_in_child(void)
{
    used(plugin_one());
    pause_at("child");
    _exit(EXIT_SUCCESS);
}

/* The loader's lock is held all through this, and in the child for ever. */
static int leak_under_lock(struct dl_phdr_info *info, size_t size, void *unused)
{
    pthread_t threads[THREADS];
    int status;

    (void)info, (void)size, (void)unused;
    start_all(threads, leak_in_thread);
    join_all(threads);

    pid_t child = fork();
    if (child == 0)
        leak_in_child();
    EXPECT(child > 0 && waitpid(child, &status, 0) == child && status == 0);
    return 1;
}

/* An old loader has a hole of 2 MiB between its segments. Once all above it is taken, plugins land there. */
static void fill_space_above_loader(void)
{
    uintptr_t middle_of_hole = getauxval(AT_BASE) + (1 << 20);

    for (int i = 0; i < MAX_FILLER_PAGES; i++)
        if ((uintptr_t)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) < middle_of_hole)
            break;
}

int main(int argc, char **argv)
{
    pthread_t threads[THREADS];

    EXPECT(argc == 3 && !dlerror());
    plugin_paths = argv + 1;
    start_all(threads, reload_and_allocate);
    join_all(threads);

    fill_space_above_loader();
    EXPECT((plugin_one = dlsym(dlopen(plugin_paths[0], RTLD_NOW), "plugin_one")));
    dl_iterate_phdr(leak_under_lock, NULL);
    pause_at("done");
    return EXIT_SUCCESS;
}
