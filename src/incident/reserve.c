#include "incident/reserve.h"

#include <link.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/log.h"

/* Small enough to come from the heap, and so to stay ours when it is freed. */
enum {
    BLOCK_BYTES = 64 << 10
};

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

void reserve_lock(Reserve *reserve)
{
    struct rlimit limit;

    dl_iterate_phdr(unmap_code, NULL);
    /* At a finite limit every later allocation would fail. */
    if (getrlimit(RLIMIT_MEMLOCK, &limit) < 0 || limit.rlim_cur != RLIM_INFINITY)
        return;
    reserve->locked = mlockall(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT) == 0;
    if (reserve->locked)
        dl_iterate_phdr(load_program, NULL);
    else
        log_warning("cannot lock the daemon's memory, so it may stall while the host is short: %m");
}

/* Unless they are locked, touched pages would only be swapped out. Untouched, they still count under strict
 * overcommit. */
void reserve_fill(Reserve *reserve)
{
    for (int i = 0; i < RESERVE_BLOCKS; i++)
        if (!reserve->blocks[i] && (reserve->blocks[i] = malloc(BLOCK_BYTES)) && reserve->locked)
            explicit_bzero(reserve->blocks[i], BLOCK_BYTES);
}

void reserve_release(Reserve *reserve)
{
    for (int i = 0; i < RESERVE_BLOCKS; i++)
        free(TAKE_POINTER(reserve->blocks[i]));
}
