#include "agent/native/confinement.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/common/attributes.h"
#include "agent/common/handover.h"

/* A filter outlasts execve(), and the agent's memory does not. Linux has ignored RLIMIT_LOCKS since 2.4.25,
 * but hands it down in just the same way, and the C library's own start-up needs the call that reads it. */
#define INHERITED_MARK 0x7ff5ecc0

enum {
    UNKNOWN_FILTERS = -1,

    /* The thread that is waited for may be the one that a signal handler has interrupted. */
    PATIENCE_MILLISECONDS = 1000,
};

static bool is_expected, has_filter;
static unsigned entered_threads;
static int filters_at_start;

bool confinement_is_inherited(void)
{
    struct rlimit limit;

    return getrlimit(RLIMIT_LOCKS, &limit) == 0 && limit.rlim_cur == INHERITED_MARK;
}

static void mark_for_later_programs(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_LOCKS, &limit) == 0 && limit.rlim_cur > INHERITED_MARK)
        setrlimit(RLIMIT_LOCKS, &(struct rlimit){ INHERITED_MARK, limit.rlim_max });
}

/* A number that is 0 with no filter and changes with each one: the digits of the lines "Seccomp:\t2" and,
 * since Linux 5.9, "Seccomp_filters:\t1". The file is read in pieces, as the stack may be small. */
static int read_filters(void)
{
    static const char key[] = "\nSeccomp";
    int fd = syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/status", O_RDONLY | O_CLOEXEC), digits = 0;
    size_t matched = 0;
    char text[512];
    ssize_t length;

    if (fd < 0)
        return UNKNOWN_FILTERS;
    while ((length = syscall(SYS_read, fd, text, sizeof(text))) > 0)
        for (ssize_t i = 0; i < length; i++) {
            if (text[i] == '\n')
                matched = 1;
            else if (key[matched] != '\0')
                matched = text[i] == key[matched] ? matched + 1 : 0;
            else if (text[i] >= '0' && text[i] <= '9')
                digits = digits * 10 + text[i] - '0';
        }
    handover_close(fd);
    return length < 0 ? UNKNOWN_FILTERS : digits;
}

void confinement_init(void)
{
    filters_at_start = read_filters();
}

/* For a filter that came past the C library. Under one from the start, only the calls of start-up are known
 * to be allowed. */
static bool kernel_shows_new_filter(void)
{
    if (filters_at_start == 0)
        return prctl(PR_GET_SECCOMP, 0, 0, 0, 0) != 0;
    return filters_at_start != UNKNOWN_FILTERS && read_filters() != filters_at_start;
}

bool confinement_enter_unasked(void)
{
    if (LOAD(is_expected))
        return false;
    FETCH_ADD(entered_threads, 1);
    if (!LOAD(is_expected))
        return true;
    confinement_leave();
    return false;
}

bool confinement_enter(void)
{
    if (!confinement_enter_unasked())
        return false;
    if (!kernel_shows_new_filter())
        return true;
    STORE(is_expected, true);
    confinement_leave();
    return false;
}

void confinement_leave(void)
{
    FETCH_SUB(entered_threads, 1);
}

bool confinement_has_filter(void)
{
    return LOAD(has_filter);
}

/* A filter can be put on all threads at once, so those that are making the agent's calls must finish first.
 */
void confinement_note_no_new_privileges(void)
{
    int saved_errno = errno;

    if (EXCHANGE(is_expected, true))
        return;
    for (int waited = 0; LOAD(entered_threads) > 0 && waited < PATIENCE_MILLISECONDS; waited++)
        syscall(SYS_nanosleep, (long[]){ 0, 1000000 }, NULL);
    errno = saved_errno;
}

void confinement_note_filter(void)
{
    int saved_errno = errno;

    confinement_note_no_new_privileges();
    if (!EXCHANGE(has_filter, true))
        mark_for_later_programs();
    errno = saved_errno;
}

void confinement_in_child(void)
{
    STORE(entered_threads, 0);
}
