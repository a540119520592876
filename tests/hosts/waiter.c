/* A program to attach to: `waiter WAY`. It prints "ready", waits in that way until it gets a byte of input,
 * and exits with 0 if nothing has disturbed it. A child of its own passes that byte on in the form that is
 * waited for. */
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define EXPECT(condition) \
    ((condition) ? (void)0 \
                 : (dprintf(STDERR_FILENO, "expected %s (errno: %m)\n", #condition), _exit(EXIT_FAILURE)))

enum {
    LONG_SECONDS = 3600,
    STRESS_THREADS = 3,
    STRESS_BLOCKS = 512,
    LARGE_WRITE_BYTES = 1 << 20,
};

/* Shared with the child. */
static struct {
    sem_t semaphore;
    volatile int is_over;
} * shared;

static volatile sig_atomic_t is_signalled;
static int pair[2], pipe_ends[2], listener, locked_fd;
static struct sockaddr_un address;
static socklen_t address_length = sizeof address;
static pid_t child;
static char bytes[LARGE_WRITE_BYTES];

static void on_signal(int number)
{
    is_signalled = number;
}

static bool was_woken(int result)
{
    return result < 0 && errno == EINTR && is_signalled;
}

static void by_read(void)
{
    EXPECT(read(pair[0], bytes, 1) == 1);
}

/* With a timeout, this fails after any stop. */
static void by_recv(void)
{
    EXPECT(setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ LONG_SECONDS, 0 },
                      sizeof(struct timeval)) == 0);
    EXPECT(recv(pair[0], bytes, 1, 0) == 1);
}

static void by_write(void)
{
    while (!shared->is_over)
        EXPECT(write(pipe_ends[1], bytes, 4096) == 4096);
}

static void by_large_write(void)
{
    EXPECT(write(pipe_ends[1], bytes, sizeof bytes) == sizeof bytes);
}

static void by_accept(void)
{
    EXPECT(accept(listener, NULL, NULL) >= 0);
}

static void by_poll(void)
{
    EXPECT(poll(&(struct pollfd){ pair[0], POLLIN, 0 }, 1, 1000 * LONG_SECONDS) == 1);
}

static void by_select(void)
{
    fd_set set;

    FD_ZERO(&set);
    FD_SET(pair[0], &set);
    EXPECT(select(pair[0] + 1, &set, NULL, NULL, &(struct timeval){ LONG_SECONDS, 0 }) == 1);
}

static void by_epoll(void)
{
    struct epoll_event event = { .events = EPOLLIN };
    int fd = epoll_create1(0);

    EXPECT(epoll_ctl(fd, EPOLL_CTL_ADD, pair[0], &event) == 0 && epoll_wait(fd, &event, 1, -1) == 1);
}

static void by_wait(void)
{
    EXPECT(waitpid(child, NULL, 0) == child);
}

static void by_flock(void)
{
    char path[64];

    snprintf(path, sizeof path, "/proc/self/fd/%d", locked_fd);
    EXPECT(flock(open(path, O_RDONLY), LOCK_EX) == 0 && shared->is_over);
}

static void by_semaphore(void)
{
    EXPECT(sem_wait(&shared->semaphore) == 0);
}

static void by_futex(void)
{
    EXPECT(syscall(SYS_futex, &shared->is_over, FUTEX_WAIT, 0, NULL) == 0 && shared->is_over);
}

static void by_sleep(void)
{
    EXPECT(was_woken(nanosleep(&(struct timespec){ LONG_SECONDS, 0 }, NULL)));
}

static void by_pause(void)
{
    EXPECT(was_woken(pause()));
}

static void by_sigsuspend(void)
{
    sigset_t blocked, none;

    sigfillset(&blocked);
    sigprocmask(SIG_BLOCK, &blocked, &none);
    EXPECT(was_woken(sigsuspend(&none)));
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    EXPECT(sigismember(&blocked, SIGUSR1));
}

static void by_sigwait(void)
{
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    sigprocmask(SIG_BLOCK, &set, NULL);
    EXPECT(sigwaitinfo(&set, NULL) == SIGUSR1);
}

/* The sums live in registers, and errno must stay too. */
static void by_computing(void)
{
    double sum = 0;
    long double wide_sum = 0;
    long count = 0;

    errno = EDOM;
    for (; !shared->is_over; count++) {
        sum += 1;
        wide_sum += 2;
    }
    EXPECT(*(volatile int *)&errno == EDOM && sum == (double)count && wide_sum == 2 * (long double)count);
}

/* Threads free each other's blocks, and each block holds its own size throughout. */
static void *stress(void *seed_as_pointer)
{
    static size_t *blocks[STRESS_BLOCKS];
    unsigned seed = (unsigned)(size_t)seed_as_pointer;

    while (!shared->is_over) {
        size_t size = 16 + (size_t)rand_r(&seed) % (rand_r(&seed) % 64 == 0 ? 400000 : 4000) / 8 * 8;
        size_t *block = seed % 3 == 0   ? calloc(1, size)
                        : seed % 3 == 1 ? malloc(size)
                                        : realloc(malloc(9), size);

        block[0] = block[size / sizeof *block - 1] = size;
        block = __atomic_exchange_n(&blocks[rand_r(&seed) % STRESS_BLOCKS], block, __ATOMIC_ACQ_REL);
        EXPECT(!block || block[block[0] / sizeof *block - 1] == block[0]);
        free(block);
        if (rand_r(&seed) % 512 == 0)
            EXPECT(munmap(mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
                          1 << 20) == 0);
    }
    return NULL;
}

/* No thread ever waits, so one must be stopped between two calls. */
static void by_allocating(void)
{
    pthread_t threads[STRESS_THREADS];

    for (size_t i = 0; i < STRESS_THREADS; i++)
        EXPECT(pthread_create(&threads[i], NULL, stress, &bytes[i]) == 0);
    stress(NULL);
    for (size_t i = 0; i < STRESS_THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void read_in_handler(int number)
{
    (void)number;
    by_read(); /* NOLINT(bugprone-signal-handler,cert-sig30-c) */
}

static void by_handler(void)
{
    sigaction(SIGUSR2, &(struct sigaction){ .sa_handler = read_in_handler, .sa_flags = SA_RESTART }, NULL);
    raise(SIGUSR2);
}

static const struct {
    const char *name;
    void (*wait)(void);
    bool needs_signal;
} ways[] = {
    { "read", by_read, false },
    { "recv", by_recv, false },
    { "write", by_write, false },
    { "accept", by_accept, false },
    { "poll", by_poll, false },
    { "select", by_select, false },
    { "epoll", by_epoll, false },
    { "wait", by_wait, false },
    { "flock", by_flock, false },
    { "semaphore", by_semaphore, false },
    { "futex", by_futex, false },
    { "sleep", by_sleep, true },
    { "pause", by_pause, true },
    { "sigsuspend", by_sigsuspend, true },
    { "sigwait", by_sigwait, true },
    { "computing", by_computing, false },
    { "allocating", by_allocating, false },
    { "large-write", by_large_write, false },
    { "handler", by_handler, false },
};

static void wake_parent(bool with_signal)
{
    close(pipe_ends[1]);
    EXPECT(read(STDIN_FILENO, bytes, 1) >= 0);
    shared->is_over = true;
    if (with_signal)
        kill(getppid(), SIGUSR1);
    syscall(SYS_futex, &shared->is_over, FUTEX_WAKE, 1, NULL);
    EXPECT(write(pair[1], "", 1) == 1 && sem_post(&shared->semaphore) == 0 && flock(locked_fd, LOCK_UN) == 0);
    EXPECT(connect(socket(AF_UNIX, SOCK_STREAM, 0), (struct sockaddr *)&address, address_length) == 0);
    fcntl(pipe_ends[0], F_SETPIPE_SZ, LARGE_WRITE_BYTES);
    _exit(EXIT_SUCCESS);
}

static void prepare(void)
{
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    listener = socket(AF_UNIX, SOCK_STREAM, 0);
    locked_fd = memfd_create("lock", 0);
    address.sun_family = AF_UNIX;
    EXPECT(shared != MAP_FAILED && sem_init(&shared->semaphore, 1, 0) == 0 && flock(locked_fd, LOCK_EX) == 0);
    EXPECT(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0 && pipe(pipe_ends) == 0);
    EXPECT(bind(listener, (struct sockaddr *)&address, sizeof address.sun_family) == 0 &&
           listen(listener, 1) == 0);
    EXPECT(getsockname(listener, (struct sockaddr *)&address, &address_length) == 0);
    sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = on_signal }, NULL);
}

int main(int argc, char **argv)
{
    for (size_t i = 0; argc == 2 && i < sizeof ways / sizeof *ways; i++) {
        if (strcmp(argv[1], ways[i].name) != 0)
            continue;
        prepare();
        if ((child = fork()) == 0)
            wake_parent(ways[i].needs_signal);
        EXPECT(write(STDOUT_FILENO, "ready\n", 6) == 6);
        ways[i].wait();
        EXPECT(shared->is_over);
        return EXIT_SUCCESS;
    }
    fprintf(stderr, "usage: waiter WAY\n");
    return 2;
}
