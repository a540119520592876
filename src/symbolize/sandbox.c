#include "symbolize/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <math.h>
#include <seccomp.h>
#include <stdbool.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "symbolize/allowance.h"

enum {
    NOBODY = 65534
}; /* the kernel's overflow ID; looking the name up could reach the network */

/* libseccomp skips the names that this processor lacks. */
static const int allowed_calls[] = {
    SCMP_SYS(read),        SCMP_SYS(pread64),      SCMP_SYS(write),    SCMP_SYS(lseek),
    SCMP_SYS(_llseek),     SCMP_SYS(close),        SCMP_SYS(fstat),    SCMP_SYS(fstat64),
    SCMP_SYS(newfstatat),  SCMP_SYS(fstatat64),    SCMP_SYS(statx),    SCMP_SYS(fstatfs),
    SCMP_SYS(fstatfs64),   SCMP_SYS(readlinkat),   SCMP_SYS(getxattr), SCMP_SYS(brk),
    SCMP_SYS(mmap),        SCMP_SYS(mmap2),        SCMP_SYS(mremap),   SCMP_SYS(munmap),
    SCMP_SYS(mprotect),    SCMP_SYS(madvise),      SCMP_SYS(futex),    SCMP_SYS(sysinfo),
    SCMP_SYS(sigaltstack), SCMP_SYS(getrandom),    SCMP_SYS(seccomp),  SCMP_SYS(exit_group),
    SCMP_SYS(readlink),    SCMP_SYS(memfd_create),
};

DEFINE_CLEANUP(scmp_filter_ctx, seccomp_release)

/* The shares leave room for the daemon's copies of the output, and for whatever else is growing. */
static int set_limits(double room_bytes)
{
    const struct {
        int resource;
        rlim_t value;
    } limits[] = {
        { RLIMIT_CPU, 20 }, /* seconds; the daemon waits for 30 */
        { RLIMIT_CORE, 0 },
        /* The output is in memory too. The daemon reads no more than this. */
        { RLIMIT_FSIZE, (rlim_t)fmin(room_bytes / 16, 32 << 20) },
        { RLIMIT_STACK, (rlim_t)fmin(room_bytes / 16 + (256 << 10), 8 << 20) },
#ifndef __SANITIZE_ADDRESS__ /* whose shadow memory counts as terabytes */
        /* Unlike RLIMIT_AS this leaves out mapped files, which the kernel can reclaim. */
        { RLIMIT_DATA, (rlim_t)fmin(room_bytes / 2, 1 << 30) },
#endif
    };

    for (size_t i = 0; i < ARRAY_SIZE(limits); i++) {
        struct rlimit limit;

        if (getrlimit(limits[i].resource, &limit) < 0)
            return -errno;
        limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_cur, limits[i].value);
        if (setrlimit(limits[i].resource, &limit) < 0)
            return -errno;
    }
    return 0;
}

/* If memory runs out, names are worth less than anything else on the host. */
static void volunteer_for_oom_kill(void)
{
    CLEANUP(closep) int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);

    if (fd >= 0)
        (void)!write(fd, "1000", 4);
}

static int drop_root(void)
{
    if (getuid() != 0 && geteuid() != 0)
        return 0;
    if (setgroups(0, NULL) < 0 || setresgid(NOBODY, NOBODY, NOBODY) < 0 ||
        setresuid(NOBODY, NOBODY, NOBODY) < 0)
        return -errno;
    return 0;
}

/* The unit forbids capset() unless it also grants capabilities, so look first. */
static int drop_capabilities(void)
{
    struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
    struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3] = { 0 };
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };

    if (syscall(SYS_capget, &header, held) < 0)
        return -errno;
    if (memcmp(held, none, sizeof none) != 0 && syscall(SYS_capset, &header, none) < 0)
        return -errno;
    return 0;
}

static int filter_calls(void)
{
    CLEANUP(seccomp_releasep) scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    int r = filter ? 0 : -ENOMEM;

    for (size_t i = 0; r == 0 && i < ARRAY_SIZE(allowed_calls); i++)
        r = seccomp_rule_add(filter, SCMP_ACT_ALLOW, allowed_calls[i], 0);
    if (r == 0)
        r = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(openat), 1,
                             SCMP_A2(SCMP_CMP_MASKED_EQ, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY));
    /* libelf checks its descriptor this way. */
    if (r == 0)
        r = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(fcntl), 1, SCMP_A1(SCMP_CMP_EQ, F_GETFD, 0));
    /* For sandbox_seal(), where the unit forbids seccomp(). */
    if (r == 0)
        r = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(prctl), 1,
                             SCMP_A0(SCMP_CMP_EQ, PR_SET_SECCOMP, 0));
    /* Loading sets no_new_privs. */
    return r < 0 ? r : seccomp_load(filter);
}

int sandbox_enter(Error *error)
{
    Allowance allowance = allowance_find();
    int r;

    if (allowance.dies_alone)
        volunteer_for_oom_kill();
    if ((r = set_limits(allowance.room_bytes)) < 0)
        return error_set(error, r, "cannot set limits: %s", strerror(-r));
    if ((r = drop_root()) < 0)
        return error_set(error, r, "cannot become user %d: %s", NOBODY, strerror(-r));
    if ((r = drop_capabilities()) < 0)
        return error_set(error, r, "cannot drop capabilities: %s", strerror(-r));
    /* Or another process of the same user could take the descriptors that were opened with privilege. */
    if (prctl(PR_SET_DUMPABLE, 0) < 0)
        return error_set(error, -errno, "cannot forbid tracing: %m");
    if ((r = filter_calls()) < 0)
        return error_set(error, r, "cannot filter system calls: %s", strerror(-r));
    return 0;
}

int sandbox_seal(Error *error)
{
    CLEANUP(seccomp_releasep) scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    int r = filter ? seccomp_attr_set(filter, SCMP_FLTATR_CTL_NNP, 0) : -ENOMEM; /* it is set already */

    if (r == 0)
        r = seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(openat), 0);
    if (r == 0)
        r = seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(memfd_create), 0);
    if (r == 0)
        r = seccomp_load(filter);
    return r < 0 ? error_set(error, r, "cannot forbid opening files: %s", strerror(-r)) : 0;
}
