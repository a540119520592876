#include "agent/native/mappings/mappings.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

#include "agent/native/confinement.h"
#include "agent/native/ending.h"
#include "agent/native/mappings/ranges.h"
#include "agent/native/sampling.h"
#include "agent/native/session.h"
#include "agent/native/system.h"
#include "agent/native/unwind.h"

/* One call of the host's, and what it has done. */
typedef struct Change {
    Session *session; /* NULL if it is not followed */
    uint32_t serial;
    const void *caller;
    uintptr_t gone;
    size_t gone_bytes;
    uintptr_t made;
    size_t made_bytes;
    uint32_t notes; /* of the range that is made */
} Change;

static Change begin(const void *caller)
{
    Session *session = this_thread.busy || ending_is_under_way() ? NULL : session_peek();

    return (Change){ session, session ? ranges_get_serial(session->table) : 0, .caller = caller };
}

static uint64_t end_of(uintptr_t start, size_t bytes)
{
    uint64_t mask = (uint64_t)getpagesize() - 1;

    return ((uint64_t)start + bytes + mask) & ~mask;
}

/* What an allocator or a JVM maps is counted as its heap. A program's own allocator is seen in no other way.
 */
static bool maps_a_heap(const void *caller)
{
    UnwindObject found;

    if (!unwind_find_object((uintptr_t)caller, &found) || found.path[0] == '\0')
        return false;

    Loaded object = loaded_open(found.bias, found.headers, found.header_count);
    return loaded_find_function(&object, "malloc") || loaded_find_function(&object, "JNI_CreateJavaVM") ||
           strstr(found.path, "memmon-jvm");
}

static void record(const Change *change, Table *table)
{
    uint64_t end = end_of(change->made, change->made_bytes);
    uint32_t objects = sampling_weigh_mapping(end - change->made);

    if (objects == 0 || maps_a_heap(change->caller))
        return;

    uint32_t site = stack_find_site(table, change->session->modules, TABLE_MARK_MAPPED);
    if (site != RECORDER_FULL &&
        ranges_add(table, (Range){ change->made, end, 0, site, objects, change->notes }))
        FETCH_ADD(table->header.samples, 1);
    else
        recorder_count_loss(table);
}

static void finish(const Change *change)
{
    if (!change->session || (change->gone_bytes == 0 && change->made_bytes == 0))
        return;

    int saved_errno = errno;
    this_thread.busy = true;

    Table *table = session_enter(change->session);
    if (change->gone_bytes > 0)
        ranges_remove(table, change->gone, end_of(change->gone, change->gone_bytes), change->serial);
    if (change->made_bytes > 0)
        record(change, table);
    session_leave(change->session);

    this_thread.busy = false;
    errno = saved_errno;
}

/* A private view of a file takes no memory of its own until it is written to. */
static void *after_mmap(Change change, void *made, size_t bytes, int protection, int flags)
{
    if (made == MAP_FAILED)
        return made;
    change.gone = change.made = (uintptr_t)made;
    change.gone_bytes = flags & MAP_FIXED ? bytes : 0;
    change.made_bytes = flags & (MAP_ANONYMOUS | MAP_SHARED) || protection & PROT_WRITE ? bytes : 0;
    change.notes = flags & MAP_ANONYMOUS ? 0 : RANGE_IS_OF_FILE;
    finish(&change);
    return made;
}

static int after_munmap(Change change, int result, uintptr_t address, size_t bytes)
{
    change.gone = address;
    change.gone_bytes = result == 0 ? bytes : 0;
    finish(&change);
    return result;
}

/* Like realloc(), it counts as the end of one mapping and the start of another. */
static void *after_mremap(Change change, void *made, uintptr_t address, size_t old_bytes, size_t bytes,
                          int flags)
{
    if (made == MAP_FAILED)
        return made;
    after_munmap(change, 0, address, old_bytes);
    return after_mmap(change, made, bytes, 0, MAP_ANONYMOUS | (flags & MREMAP_FIXED ? MAP_FIXED : 0));
}

void *hook_mmap(void *address, size_t bytes, int protection, int flags, int fd, long offset)
{
    Change change = begin(__builtin_return_address(0));

    return after_mmap(change, NEXT(mmap)(address, bytes, protection, flags, fd, offset), bytes, protection,
                      flags);
}

void *hook_mmap64(void *address, size_t bytes, int protection, int flags, int fd, long long offset)
{
    Change change = begin(__builtin_return_address(0));

    return after_mmap(change, NEXT(mmap64)(address, bytes, protection, flags, fd, offset), bytes, protection,
                      flags);
}

int hook_munmap(void *address, size_t bytes)
{
    Change change = begin(NULL);

    return after_munmap(change, NEXT(munmap)(address, bytes), (uintptr_t)address, bytes);
}

void *hook_mremap(void *address, size_t old_bytes, size_t bytes, int flags, void *new_address)
{
    Change change = begin(__builtin_return_address(0));

    return after_mremap(change, NEXT(mremap)(address, old_bytes, bytes, flags, new_address),
                        (uintptr_t)address, old_bytes, bytes, flags);
}

static size_t segment_bytes(int id)
{
    struct shmid_ds segment = { 0 };
    int saved_errno = errno;

    if (confinement_enter()) {
        shmctl(id, IPC_STAT, &segment);
        confinement_leave();
    }
    errno = saved_errno;
    return segment.shm_segsz;
}

void *hook_shmat(int id, const void *address, int flags)
{
    Change change = begin(__builtin_return_address(0));
    void *made = NEXT(shmat)(id, address, flags);

    return change.session && made != MAP_FAILED ? after_mmap(change, made, segment_bytes(id), 0, MAP_SHARED)
                                                : made;
}

int hook_shmdt(const void *address)
{
    Change change = begin(NULL);
    uintptr_t start = (uintptr_t)address;
    size_t bytes = change.session ? ranges_find_end(change.session->table, start) - start : 0;

    return after_munmap(change, NEXT(shmdt)(address), start, bytes);
}

/* NOLINTBEGIN(performance-no-int-to-ptr) */
long mappings_pass_call(long number, const long a[static 6], const void *caller)
{
    Change change = begin(caller);
    long result = NEXT(syscall)(number, a[0], a[1], a[2], a[3], a[4], a[5]);

    if (number == SYS_munmap)
        after_munmap(change, (int)result, a[0], a[1]);
    else if (number == SYS_mremap)
        after_mremap(change, (void *)result, a[0], a[1], a[2], (int)a[3]);
    else
        after_mmap(change, (void *)result, a[1], (int)a[2], (int)a[3]);
    return result;
}
/* NOLINTEND(performance-no-int-to-ptr) */

EXPORT_HOOK(Mmap, mmap)
EXPORT_HOOK(Mmap64, mmap64)
EXPORT_HOOK(Munmap, munmap)
EXPORT_HOOK(Mremap, mremap)
EXPORT_HOOK(Shmat, shmat)
EXPORT_HOOK(Shmdt, shmdt)
