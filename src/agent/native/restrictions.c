/* The C library's functions by which a host restricts itself, with a seccomp filter or a limit on memory. The
 * agent takes note, and passes each call on unchanged. */

#include <linux/prctl.h>
#include <linux/seccomp.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "agent/native/confinement.h"
#include "agent/native/mappings/mappings.h"
#include "agent/native/session.h"
#include "agent/native/system.h"

/* libseccomp learns what the kernel supports by requests that cannot succeed. */
static bool installs_filter(long operation, long flags, long program)
{
    return (unsigned)operation == SECCOMP_SET_MODE_FILTER
               ? program != 0
               : (unsigned)operation == SECCOMP_SET_MODE_STRICT && (unsigned)flags == 0;
}

static void before_prctl(int option, long mode, long program)
{
    if (option == PR_SET_NO_NEW_PRIVS)
        confinement_note_no_new_privileges();
    else if (option == PR_SET_SECCOMP && ((int)mode == SECCOMP_MODE_STRICT || program != 0))
        confinement_note_filter();
}

static long after_limit(long result, int resource, bool was_set)
{
    if (result == 0 && was_set && (resource == RLIMIT_AS || resource == RLIMIT_DATA))
        session_fit_limits();
    return result;
}

int hook_prctl(int option, long a, long b, long c, long d)
{
    before_prctl(option, a, b);
    return NEXT(prctl)(option, a, b, c, d);
}

long hook_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    if (mappings_follow_call(number))
        return mappings_pass_call(number, (const long[]){ a, b, c, d, e, f }, __builtin_return_address(0));
    if (number == SYS_prlimit64)
        return after_limit(NEXT(syscall)(number, a, b, c, d, e, f), (int)b, c != 0);
#ifdef SYS_setrlimit
    if (number == SYS_setrlimit)
        return after_limit(NEXT(syscall)(number, a, b, c, d, e, f), (int)a, true);
#endif
    if (number == SYS_prctl)
        before_prctl((int)a, b, c);
    else if (number == SYS_seccomp && installs_filter(a, b, c))
        confinement_note_filter();
    return NEXT(syscall)(number, a, b, c, d, e, f);
}

int hook_setrlimit(int resource, const void *limit)
{
    return (int)after_limit(NEXT(setrlimit)(resource, limit), resource, true);
}

int hook_setrlimit64(int resource, const void *limit)
{
    return (int)after_limit(NEXT(setrlimit64)(resource, limit), resource, true);
}

int hook_prlimit(pid_t pid, int resource, const void *limit, void *ret_old)
{
    return (int)after_limit(NEXT(prlimit)(pid, resource, limit, ret_old), resource, limit != NULL);
}

int hook_prlimit64(pid_t pid, int resource, const void *limit, void *ret_old)
{
    return (int)after_limit(NEXT(prlimit64)(pid, resource, limit, ret_old), resource, limit != NULL);
}

FOR_EACH_RESTRICTION(EXPORT_HOOK)
