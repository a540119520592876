#include "base/own-memory.h"

#include <link.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/log.h"

enum {
    POLLS_BETWEEN_TRIMS = 64
};

static const char *heap_start;
static bool is_locked;
static int polls_until_trim = POLLS_BETWEEN_TRIMS;

/* Large blocks such as a scrape's text go back to the kernel when freed, which a threshold left to itself
 * stops doing after the first; and an arena for each thread would keep what that thread once needed. */
void own_memory_tune(void)
{
    heap_start = sbrk(0);
#ifdef __GLIBC__
    mallopt(M_MMAP_THRESHOLD, 128 << 10);
    mallopt(M_ARENA_MAX, 1);
#endif
}

/* The code that records an incident has not run yet, and would be read from a disk that is thrashing. The
 * first object is the program itself. */
static int load_program(struct dl_phdr_info *program, UNUSED size_t size, UNUSED void *context)
{
    for (const ElfW(Phdr) *part = program->dlpi_phdr; part < program->dlpi_phdr + program->dlpi_phnum; part++)
        if (part->p_type == PT_LOAD) /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
            (void)mlock((const void *)(program->dlpi_addr + part->p_vaddr), part->p_filesz);
    return 1;
}

/* Most libraries, as those for TLS, run only their constructors. Locking would keep that code for ever. */
static int unmap_code(struct dl_phdr_info *object, UNUSED size_t size, UNUSED void *context)
{
    bool is_library = object->dlpi_name[0] == '/' && !strstr(object->dlpi_name, "/libc.so");

    for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum; part++)
        if (is_library && part->p_type == PT_LOAD && !(part->p_flags & PF_W) && part->p_offset > 0)
            /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
            (void)madvise((void *)(object->dlpi_addr + part->p_vaddr), part->p_filesz, MADV_DONTNEED);
    return 0;
}

static bool lock_all(void)
{
    if (mlockall(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT) == 0)
        return true;
    log_warning("cannot lock the daemon's memory, so it may stall while the host is short: %m");
    return false;
}

void own_memory_lock(void)
{
    struct rlimit limit;

    dl_iterate_phdr(unmap_code, NULL);
    /* At a finite limit every later allocation would fail. */
    is_locked = getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_cur == RLIM_INFINITY && lock_all();
    if (is_locked)
        dl_iterate_phdr(load_program, NULL);
}

bool own_memory_is_locked(void)
{
    return is_locked;
}

/* The kernel refuses to discard locked pages, so a locked heap would stay as large as it has ever been. */
void own_memory_trim(void)
{
    if (is_locked)
        (void)munlock(heap_start, (size_t)((const char *)sbrk(0) - heap_start));
    malloc_trim(0);
    is_locked = is_locked && lock_all();
    polls_until_trim = POLLS_BETWEEN_TRIMS;
}

void own_memory_trim_soon(void)
{
    polls_until_trim = 1;
}

void own_memory_end_poll(void)
{
    if (--polls_until_trim == 0)
        own_memory_trim();
}
