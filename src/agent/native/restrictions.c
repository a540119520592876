/* The C library's functions by which a host restricts itself, with a seccomp filter or a limit on memory. The
 * agent takes note, and passes each call on unchanged. */

#include <dlfcn.h>
#include <linux/prctl.h>
#include <linux/seccomp.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/types.h>

#include "agent/native/confinement.h"
#include "agent/native/next.h"
#include "agent/native/session.h"

typedef int Prctl(int option, long a, long b, long c, long d);
typedef long Syscall(long number, long a, long b, long c, long d, long e, long f);
typedef int Setrlimit(int resource, const void *limit);
typedef int Prlimit(pid_t pid, int resource, const void *limit, void *ret_old);

/* Under names of their own, since the headers give the first two variable arguments, and may rename the rest.
 * Like the C library's, they read every argument that the kernel could want. */
EXPORTED Prctl hook_prctl __asm__("prctl");
EXPORTED Syscall hook_syscall __asm__("syscall");
EXPORTED Setrlimit hook_setrlimit __asm__("setrlimit"), hook_setrlimit64 __asm__("setrlimit64");
EXPORTED Prlimit hook_prlimit __asm__("prlimit"), hook_prlimit64 __asm__("prlimit64");

static Prctl *next_prctl;
static Syscall *next_syscall;
static Setrlimit *next_setrlimit, *next_setrlimit64;
static Prlimit *next_prlimit, *next_prlimit64;

void restrictions_resolve(void)
{
    next_prctl = dlsym(RTLD_NEXT, "prctl");
    next_syscall = dlsym(RTLD_NEXT, "syscall");
    next_setrlimit = dlsym(RTLD_NEXT, "setrlimit");
    next_setrlimit64 = dlsym(RTLD_NEXT, "setrlimit64");
    next_prlimit = dlsym(RTLD_NEXT, "prlimit");
    next_prlimit64 = dlsym(RTLD_NEXT, "prlimit64");
}

/* Not next_resolve(), which allocates: the caller may be an allocator that is setting itself up. */
#define NEXT(name) (likely(next_##name) ? next_##name : (restrictions_resolve(), next_##name))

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
