/* System calls for which glibc 2.17 has no function, or none that a later glibc links to. They return what
 * the C library's would. See agent/old-glibc.mk. */
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static inline int kernel_fstatat(int folder_fd, const char *path, struct stat *ret, int flags)
{
    /* On other processors, the kernel's structure may not be the library's. */
#if (defined(__x86_64__) || defined(__aarch64__)) && defined(__LP64__)
    return (int)syscall(SYS_newfstatat, folder_fd, path, ret, flags);
#else
    return fstatat(folder_fd, path, ret, flags);
#endif
}

static inline int kernel_memfd_create(const char *name, unsigned flags)
{
    return (int)syscall(SYS_memfd_create, name, flags);
}
