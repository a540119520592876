/* A process whose state a test dictates: subject [NAME [IGNORED...]]
 *
 * It prints "ok PID" once started, then obeys one command a line from standard input and answers "ok NUMBER"
 * when the new state holds, so that tests need no sleeps. It and its children end when the input closes.
 *
 *   anon BYTES             touch private memory
 *   lazy BYTES             the same, then let the kernel take it back when it likes
 *   shared BYTES           touch shared memory
 *   file BYTES DIRECTORY   touch a mapping of a new, unlinked file
 *   reserve BYTES          map address space and leave it untouched
 *   free BYTES             unmap what was mapped last
 *   malloc COUNT BYTES     keep that many blocks, each large enough for a pointer
 *   rename HEX             take these bytes as its name
 *   user UID               become another user
 *   exec PATH [WORD...]    run PATH, which answers in its place
 *   fault PATH             have a thread read PATH while it holds the lock of the address space
 *   fork [NAME]            start an idle child, and answer with its PID
 *   zombie                 the same, but the child has exited and is not reaped
 *   end-main-thread        leave a second thread to obey further commands */

#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/macros.h"

enum {
    REGIONS_MAX = 4096,
    NAME_SIZE = 16,
    WORDS_MAX = 16,
};

typedef struct Region {
    char *start;
    size_t bytes;
} Region;

static Region regions[REGIONS_MAX];
static size_t region_count;

static void *obey(void *unused);

static void answer(long number)
{
    printf("ok %ld\n", number);
    fflush(stdout);
}

static size_t page_bytes(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

/* Rounded up to whole pages. */
static size_t parse_bytes(const char *text)
{
    size_t bytes = strtoull(text, NULL, 10);

    return (bytes + page_bytes() - 1) / page_bytes() * page_bytes();
}

static char *map(size_t bytes, int flags, int fd)
{
    if (region_count == REGIONS_MAX)
        errx(EXIT_FAILURE, "more than %d mappings", REGIONS_MAX);

    char *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags, fd, 0);
    if (start == MAP_FAILED)
        err(EXIT_FAILURE, "cannot map %zu bytes", bytes);
    /* One fault for each page, whatever the host's policy. It fails only where there are no huge pages. */
    (void)madvise(start, bytes, MADV_NOHUGEPAGE);
    regions[region_count++] = (Region){ start, bytes };
    return start;
}

static long touch(size_t bytes, int flags, int fd)
{
    volatile char *start = map(bytes, flags, fd);

    for (size_t offset = 0; offset < bytes; offset += page_bytes())
        start[offset] = 1;
    return 0;
}

static long command_anon(const char *argument)
{
    return touch(parse_bytes(argument), MAP_PRIVATE | MAP_ANONYMOUS, -1);
}

static long command_lazy(const char *argument)
{
    command_anon(argument);
    return madvise(regions[region_count - 1].start, regions[region_count - 1].bytes, MADV_FREE);
}

static long command_shared(const char *argument)
{
    return touch(parse_bytes(argument), MAP_SHARED | MAP_ANONYMOUS, -1);
}

static long command_file(const char *argument)
{
    const char *directory = strchr(argument, ' ');
    size_t bytes = parse_bytes(argument);
    char path[PATH_MAX];

    if (!directory)
        errx(EXIT_FAILURE, "\"file\" needs a size and a directory");
    snprintf(path, sizeof path, "%s/subject.XXXXXX", directory + 1);

    int fd = mkstemp(path);
    if (fd < 0 || unlink(path) < 0 || ftruncate(fd, (off_t)bytes) < 0)
        err(EXIT_FAILURE, "cannot make %s", path);
    touch(bytes, MAP_SHARED, fd);
    return close(fd);
}

static long command_reserve(const char *argument)
{
    map(parse_bytes(argument), MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
    return 0;
}

static long command_free(const char *argument)
{
    for (size_t left = parse_bytes(argument); left > 0;) {
        if (region_count == 0)
            errx(EXIT_FAILURE, "cannot free more than was mapped");

        Region *region = &regions[region_count - 1];
        size_t bytes = MIN(left, region->bytes);

        region->bytes -= bytes;
        left -= bytes;
        if (munmap(region->start + region->bytes, bytes) < 0)
            return -1;
        if (region->bytes == 0)
            region_count--;
    }
    return 0;
}

static long command_malloc(const char *argument)
{
    static void *volatile newest;
    char *rest;
    size_t count = strtoull(argument, &rest, 10), bytes = strtoull(rest, NULL, 10);

    for (size_t i = 0; i < count; i++) {
        void **block = malloc(MAX(bytes, sizeof *block));
        if (!block)
            return -1;
        *block = newest;
        newest = block;
    }
    return 0;
}

static long command_rename(const char *argument)
{
    char name[NAME_SIZE] = { 0 };

    for (size_t i = 0; i < sizeof name - 1 && argument[0] && argument[1]; i++, argument += 2) {
        const char digits[] = { argument[0], argument[1], '\0' };
        name[i] = (char)strtoul(digits, NULL, 16);
    }
    return prctl(PR_SET_NAME, name);
}

static long command_user(const char *argument)
{
    return setuid((uid_t)strtoul(argument, NULL, 10));
}

static long command_exec(const char *argument)
{
    char line[PATH_MAX], *cursor = line, *words[WORDS_MAX + 1] = { line };

    snprintf(line, sizeof line, "%s", argument);
    for (size_t i = 0; i < WORDS_MAX && cursor; i++)
        words[i] = strsep(&cursor, " ");
    return execv(line, words);
}

/* An ordinary page fault lets go of the lock while it waits for the file; one taken for a futex does not. */
static void *fault_through_futex(void *address)
{
    uint32_t unused = 0;

    syscall(SYS_futex, &unused, FUTEX_WAKE_OP_PRIVATE, 0, NULL, address, FUTEX_OP(FUTEX_OP_SET, 0, 0, 0));
    return NULL;
}

static long command_fault(const char *argument)
{
    int fd = open(argument, O_RDONLY);
    pthread_t thread;

    /* The seek makes the kernel learn the file's size. */
    if (fd < 0 || lseek(fd, 0, SEEK_END) < 0)
        return -1;
    if (pthread_create(&thread, NULL, fault_through_futex, map(page_bytes(), MAP_PRIVATE, fd)) != 0)
        errx(EXIT_FAILURE, "cannot start a thread");
    return 0;
}

static long command_fork(const char *argument)
{
    int named[2];

    if (pipe(named) < 0)
        return -1;
    pid_t child = fork();
    if (child == 0 && argument[0])
        prctl(PR_SET_NAME, argument);
    close(named[1]);
    poll(&(struct pollfd){ .fd = named[0] }, 1, -1);
    close(named[0]);

    if (child == 0) {
        /* Asking for no event waits for the hang-up, and leaves the commands to the parent. */
        poll(&(struct pollfd){ .fd = STDIN_FILENO }, 1, -1);
        _exit(EXIT_SUCCESS);
    }
    return child;
}

static long command_zombie(const char *argument)
{
    pid_t child = fork();
    siginfo_t info;

    (void)argument;
    if (child == 0)
        _exit(EXIT_SUCCESS);
    return child < 0 || waitid(P_PID, (id_t)child, &info, WEXITED | WNOWAIT) < 0 ? -1 : child;
}

static void *succeed_main_thread(void *main_thread)
{
    if (pthread_join(*(pthread_t *)main_thread, NULL) != 0)
        errx(EXIT_FAILURE, "cannot wait for the main thread");
    answer(0);
    return obey(NULL);
}

static long command_end_main_thread(const char *argument)
{
    static pthread_t main_thread;
    pthread_t worker;

    (void)argument;
    main_thread = pthread_self();
    if (pthread_create(&worker, NULL, succeed_main_thread, &main_thread) != 0)
        errx(EXIT_FAILURE, "cannot start a thread");
    pthread_exit(NULL);
}

/* A command returns the number to answer with, or -1 with errno set. */
static long run(const char *name, const char *argument)
{
    static const struct {
        const char *name;
        long (*run)(const char *argument);
    } commands[] = {
        { "anon", command_anon },       { "lazy", command_lazy },
        { "shared", command_shared },   { "file", command_file },
        { "reserve", command_reserve }, { "free", command_free },
        { "malloc", command_malloc },   { "rename", command_rename },
        { "user", command_user },       { "exec", command_exec },
        { "fault", command_fault },     { "fork", command_fork },
        { "zombie", command_zombie },   { "end-main-thread", command_end_main_thread },
    };

    for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
        if (streq(commands[i].name, name))
            return commands[i].run(argument);
    errx(EXIT_FAILURE, "unknown command \"%s\"", name);
}

static void *obey(void *unused)
{
    char line[PATH_MAX];

    (void)unused;
    while (fgets(line, sizeof line, stdin)) {
        line[strcspn(line, "\n")] = '\0';

        char *argument = line;
        const char *name = strsep(&argument, " ");
        long result = run(name, argument ? argument : "");

        if (result < 0)
            err(EXIT_FAILURE, "%s", name);
        answer(result);
    }
    while (wait(NULL) > 0)
        continue;
    exit(EXIT_SUCCESS);
}

int main(int argc, char **argv)
{
    if (argc > 1 && prctl(PR_SET_NAME, argv[1]) < 0)
        err(EXIT_FAILURE, "cannot take a name");
    answer(getpid());
    obey(NULL);
}
