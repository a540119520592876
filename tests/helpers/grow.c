/* A service that fills a cache, prints its PID, and then leaks one kind of memory.
 *
 *     grow MODE [STEP-MILLISECONDS [MAX-MIB [FILE]]]
 *
 * Each step takes 256 KiB. The mode "tmpfs" writes to FILE. */
#include <fcntl.h>
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

enum {
    STEP_BYTES = 256 << 10,
    BLOCK_BYTES = 4096,
    CACHE_BLOCKS = 4096,
};

static char *cache[CACHE_BLOCKS];
static char zeros[STEP_BYTES];
static void *volatile kept;
static const char *file_path;
static long step, max_steps;
static useconds_t pause_us;

static void require(int condition, const char *what)
{
    if (condition)
        return;
    perror(what);
    exit(1);
}

static NOINLINE void refresh_cache(long index)
{
    free(cache[index]);
    cache[index] = memset(malloc(BLOCK_BYTES), 1, BLOCK_BYTES);
}

static void leak_nothing(void)
{
    for (int i = 0; i < 16; i++)
        refresh_cache(random() % CACHE_BLOCKS);
}

static NOINLINE void leak_blocks(void)
{
    for (int i = 0; i < STEP_BYTES / BLOCK_BYTES; i++)
        kept = memset(malloc(BLOCK_BYTES), 1, BLOCK_BYTES);
}

static NOINLINE void leak_large_block(void)
{
    kept = memset(malloc(STEP_BYTES), 1, STEP_BYTES);
}

static NOINLINE void leak_mapping(void)
{
    kept = memset(mmap(NULL, STEP_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1,
                  STEP_BYTES);
}

/* As Go and the JVM do. */
static void leak_in_reservation(void)
{
    static char *start;

    if (!start)
        start = mmap(NULL, (64UL << 30) - BLOCK_BYTES, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    madvise(start, (64UL << 30) - BLOCK_BYTES, MADV_NOHUGEPAGE);
    memset(start + step * STEP_BYTES, 1, STEP_BYTES);
}

static void *get_stuck(void *argument)
{
    volatile char deep[STEP_BYTES];

    for (size_t i = 0; i < sizeof deep; i += BLOCK_BYTES)
        deep[i] = 1;
    pause();
    return argument;
}

static NOINLINE void leak_thread(void)
{
    pthread_attr_t attributes;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 4UL * STEP_BYTES);
    require(pthread_create(&(pthread_t){ 0 }, &attributes, get_stuck, NULL) == 0, "pthread_create");
}

/* Each block shrinks to nothing, and leaves a hole that is too small for the next. */
static void fragment(void)
{
    void *blocks[8];

    for (int i = 0; i < 8; i++)
        blocks[i] = memset(malloc(STEP_BYTES / 8 + (size_t)step * 32), 1, STEP_BYTES / 8);
    for (int i = 0; i < 8; i++)
        kept = realloc(blocks[i], 24);
}

static NOINLINE void leak_mapped_memfd(void)
{
    int fd = memfd_create("frame", 0);

    require(ftruncate(fd, STEP_BYTES) == 0, "ftruncate");
    kept = memset(mmap(NULL, STEP_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0), 1, STEP_BYTES);
    close(fd);
}

static void write_memfd(void)
{
    require(write(memfd_create("spool", 0), zeros, sizeof zeros) > 0, "write");
}

static void write_file(void)
{
    static int fd;

    if (!fd)
        fd = open(file_path, O_WRONLY | O_CREAT | O_APPEND, 0600);
    require(write(fd, zeros, sizeof zeros) > 0, file_path);
}

static int fork_worker(void)
{
    pid_t pid = fork();

    if (pid == 0)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    return pid == 0;
}

static void copy_pages(void)
{
    static char *table;

    if (!table) {
        table = memset(malloc((size_t)max_steps * STEP_BYTES), 1, (size_t)max_steps * STEP_BYTES);
        if (!fork_worker())
            pause();
    }
    kept = memset(table + step * STEP_BYTES, 2, STEP_BYTES);
}

/* Eight idle workers have the parent's pages. */
static void share_pages(void)
{
    kept = memset(malloc((size_t)max_steps * STEP_BYTES), 1, (size_t)max_steps * STEP_BYTES);
    for (int i = 0; i < 8 && !fork_worker(); i++)
        ;
    pause();
}

/* Like a PostgreSQL backend, the worker maps more and more of buffers that are new to the host, too. */
static void touch_buffers(void)
{
    static char *buffers;

    if (!buffers) {
        buffers = mmap(NULL, (size_t)max_steps * STEP_BYTES, PROT_READ | PROT_WRITE,
                       MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        buffers[0] = 1;
        if (!fork_worker())
            pause();
    }
    memset(buffers + step * STEP_BYTES, 1, STEP_BYTES);
}

static void fill_shared_mapping(void)
{
    static char *start;

    if (!start)
        start = mmap(NULL, (size_t)max_steps * STEP_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
                     -1, 0);
    memset(start + step * STEP_BYTES, 1, STEP_BYTES);
}

static void leak_process(void)
{
    if (!fork_worker())
        return;
    leak_large_block();
    pause();
}

static void fill_socket(int fd)
{
    for (int i = 0; i < STEP_BYTES / BLOCK_BYTES / 2; i++)
        send(fd, zeros, BLOCK_BYTES, MSG_DONTWAIT);
}

static void leak_unix_socket(void)
{
    int ends[2];

    require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0, "socketpair");
    fill_socket(ends[0]);
    fill_socket(ends[1]);
}

static void leak_tcp_socket(void)
{
    static struct sockaddr_in address = { .sin_family = AF_INET };
    static int listener;
    struct sockaddr *any = (struct sockaddr *)&address;
    int client = socket(AF_INET, SOCK_STREAM, 0);

    if (!listener) {
        address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
        listener = socket(AF_INET, SOCK_STREAM, 0);
        require(bind(listener, any, sizeof address) == 0 && listen(listener, 1) == 0 &&
                    getsockname(listener, any, &(socklen_t){ sizeof address }) == 0,
                "listen");
    }
    require(connect(client, any, sizeof address) == 0, "connect");
    fill_socket(client);
    fill_socket(accept(listener, NULL, NULL));
}

static const struct Mode {
    const char *name;
    void (*leak)(void);
} modes[] = {
    { "none", leak_nothing },      { "heap", leak_blocks },      { "arena", leak_blocks },
    { "large", leak_large_block }, { "mmap", leak_mapping },     { "reserved", leak_in_reservation },
    { "threads", leak_thread },    { "fragments", fragment },    { "memfd", leak_mapped_memfd },
    { "spool", write_memfd },      { "tmpfs", write_file },      { "copies", copy_pages },
    { "processes", leak_process }, { "unix", leak_unix_socket }, { "tcp", leak_tcp_socket },
    { "prefork", share_pages },    { "buffers", touch_buffers }, { "shared", fill_shared_mapping },
};

static void *serve(void *mode)
{
    for (; step < max_steps; step++) {
        ((const struct Mode *)mode)->leak();
        usleep(pause_us);
    }
    pause();
    return NULL;
}

int main(int argc, char **argv)
{
    const struct Mode *mode = modes, *end = modes + sizeof modes / sizeof *modes;
    struct rlimit files;

    while (argc > 1 && mode < end && strcmp(mode->name, argv[1]) != 0)
        mode++;
    require(argc > 1 && mode < end, "usage: grow MODE [STEP-MILLISECONDS [MAX-MIB [FILE]]]");
    pause_us = 1000 * (argc > 2 ? (useconds_t)strtoul(argv[2], NULL, 10) : 100);
    max_steps = 4 * (argc > 3 ? strtol(argv[3], NULL, 10) : 128);
    file_path = argc > 4 ? argv[4] : "";
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });

    for (long i = 0; i < CACHE_BLOCKS; i++)
        refresh_cache(i);
    printf("%d\n", getpid());
    fflush(stdout);
    if (strcmp(mode->name, "arena") != 0)
        serve((void *)mode);
    pthread_create(&(pthread_t){ 0 }, NULL, serve, (void *)mode);
    pause();
}
