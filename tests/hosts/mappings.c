/* Scenarios about memory that does not come from malloc(). Each function leaves its name's figure resident.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "host.h"

#define MIB ((size_t)1 << 20)
#define READ_WRITE (PROT_READ | PROT_WRITE)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

enum {
    THREADS = 8,
    THREAD_STACK_BYTES = 1 << 20,
    TOUCHED_STACK_BYTES = 512 << 10,
};

static pthread_barrier_t barrier;

/* Huge pages would make more resident than is touched. */
static char *touch(void *mapping, size_t size, size_t touched)
{
    EXPECT(mapping != MAP_FAILED);
    madvise(mapping, size, MADV_NOHUGEPAGE);
    return used(memset(mapping, 1, touched));
}

#define MAP(size, touched, flags, fd) touch(mmap(NULL, size, READ_WRITE, flags, fd, 0), size, touched)

NAMED static void whole_4(void)
{
    MAP(4 * MIB, 4 * MIB, ANONYMOUS, -1);
}

NAMED static void sparse_2(void)
{
    MAP(64 * MIB, 2 * MIB, ANONYMOUS, -1);
}

NAMED static void reserved_0(void)
{
    EXPECT(mmap(NULL, 1024 * MIB, PROT_NONE, ANONYMOUS | MAP_NORESERVE, -1, 0) != MAP_FAILED);
}

NAMED static void unmapped_0(void)
{
    EXPECT(munmap(MAP(4 * MIB, 4 * MIB, ANONYMOUS, -1), 4 * MIB) == 0);
}

NAMED static void filler_1(char *address)
{
    touch(mmap(address, MIB, READ_WRITE, ANONYMOUS | MAP_FIXED, -1, 0), MIB, MIB);
}

NAMED static void holed_3(void)
{
    char *area = MAP(8 * MIB, 8 * MIB, ANONYMOUS, -1);

    EXPECT(munmap(area, MIB) == 0 && munmap(area + 2 * MIB, 2 * MIB) == 0 &&
           munmap(area + 7 * MIB, MIB) == 0);
    filler_1(area + 5 * MIB);
    used(area);
}

NAMED static void grown_6(void *area)
{
    touch(mremap(area, 2 * MIB, 6 * MIB, MREMAP_MAYMOVE), 6 * MIB, 6 * MIB);
}

NAMED static void moved_0(void)
{
    grown_6(MAP(2 * MIB, 2 * MIB, ANONYMOUS, -1));
    used(NULL);
}

NAMED static void memfd_2(void)
{
    int fd = memfd_create("own", 0);

    EXPECT(ftruncate(fd, 2 * MIB) == 0);
    MAP(2 * MIB, 2 * MIB, MAP_SHARED, fd);
    close(fd);
}

NAMED static void segment_1(void)
{
    int id = shmget(IPC_PRIVATE, MIB, 0600);

    touch(shmat(id, NULL, 0), MIB, MIB);
    EXPECT(shmdt(touch(shmat(id, NULL, 0), MIB, MIB)) == 0 && shmctl(id, IPC_RMID, NULL) == 0);
}

NAMED static void by_syscall_1(void)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    touch((void *)syscall(SYS_mmap, 0L, MIB, (long)READ_WRITE, (long)ANONYMOUS, -1L, 0L), MIB, MIB);
}

NAMED static void file_0(void)
{
    const volatile char *program =
        mmap(NULL, 4096, READ_WRITE, MAP_PRIVATE, open("/proc/self/exe", O_RDONLY), 0);

    EXPECT(program != MAP_FAILED && program[1] == 'E');
}

NAMED static void block_4(void)
{
    used(memset(used(malloc(4 * MIB)), 1, 4 * MIB));
}

void map_memory(void)
{
    void (*const steps[])(void) = { whole_4, sparse_2,  reserved_0,   unmapped_0, holed_3, moved_0,
                                    memfd_2, segment_1, by_syscall_1, file_0,     block_4 };

    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++)
        steps[i]();
}

NAMED static void *use_stack(void *stays)
{
    char buffer[TOUCHED_STACK_BYTES];

    used(memset(buffer, 1, sizeof buffer));
    if (!stays)
        return NULL;
    used(keep_block());
    pthread_barrier_wait(&barrier);
    pause();
    return NULL;
}

NAMED static void start_lasting(const pthread_attr_t *attributes)
{
    pthread_t thread;

    EXPECT(pthread_create(&thread, attributes, use_stack, &barrier) == 0);
}

NAMED static void start_brief(const pthread_attr_t *attributes)
{
    pthread_t thread;

    EXPECT(pthread_create(&thread, attributes, use_stack, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

void start_threads(void)
{
    pthread_attr_t attributes;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
    pthread_barrier_init(&barrier, NULL, THREADS + 1);
    for (int i = 0; i < THREADS; i++) {
        start_brief(&attributes);
        start_lasting(&attributes);
    }
    pthread_barrier_wait(&barrier);
}
