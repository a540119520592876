/* usage: job STEP... Each step is a word and a number of bytes, and they are done in order. */
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    BLOCK_BYTES = 4096,
    WORKERS = 4,
};

static void *volatile sink;

static inline __attribute__((always_inline)) void **make_chain(size_t bytes)
{
    void **chain = NULL;

    for (size_t i = 0; i < bytes / BLOCK_BYTES; i++) {
        void **link = sink = memset(malloc(BLOCK_BYTES), 1, BLOCK_BYTES);

        *link = chain;
        chain = link;
    }
    return chain;
}

static void spike(size_t bytes)
{
    for (void **link = make_chain(bytes), **next; link; link = next) {
        next = *link;
        free(link);
    }
}

static void leak(size_t bytes)
{
    for (size_t i = 0; i < bytes / 1000; i++)
        sink = memset(malloc(1000), 1, 1000);
}

/* Only half of it is ever touched. */
static void map(size_t bytes)
{
    sink =
        memset(mmap(NULL, 2 * bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, bytes);
}

static void unmap(size_t bytes)
{
    munmap(sink, 2 * bytes);
}

static void read_file(size_t bytes)
{
    FILE *file = fopen("data", "w+");

    for (size_t i = 0; i < bytes / BLOCK_BYTES; i++)
        fprintf(file, "%*d", BLOCK_BYTES, 0);
    fflush(file);
    sink = memchr(mmap(NULL, bytes, PROT_READ, MAP_SHARED, fileno(file), 0), 1, bytes);
    fclose(file);
}

/* Until the test has seen enough, and closes the input. */
static void hold(size_t bytes)
{
    printf("holding %zu\n", bytes);
    fflush(stdout);
    getchar();
}

static void work(size_t bytes)
{
    for (int i = 0; i < WORKERS; i++)
        if (fork() == 0) {
            make_chain(bytes);
            hold(bytes);
            _exit(0);
        }
    while (wait(NULL) > 0)
        continue;
}

static void spawn(size_t count)
{
    for (pid_t pid; count > 0; count--)
        if (posix_spawn(&pid, "/bin/true", NULL, NULL, (char *[]){ "true", NULL }, NULL) == 0)
            waitpid(pid, NULL, 0);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *word;
        void (*run)(size_t);
    } steps[] = { { "spike", spike },    { "leak", leak }, { "map", map },   { "unmap", unmap },
                  { "read", read_file }, { "hold", hold }, { "work", work }, { "spawn", spawn } };

    for (int i = 1; i + 1 < argc; i += 2)
        for (size_t j = 0; j < sizeof steps / sizeof *steps; j++)
            if (strcmp(argv[i], steps[j].word) == 0)
                steps[j].run(strtoul(argv[i + 1], NULL, 10));
    return 0;
}
