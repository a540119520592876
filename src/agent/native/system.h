/* The C library's other functions that the agent stands before. Each hook passes its call on unchanged. */
#pragma once

#include <pthread.h>
#include <sys/types.h>

#include "agent/native/next.h"

/* Like the C library's, those with variable arguments read every one that the kernel could want. */
typedef int Prctl(int option, long a, long b, long c, long d);
typedef long Syscall(long number, long a, long b, long c, long d, long e, long f);
typedef int Setrlimit(int resource, const void *limit);
typedef int Prlimit(pid_t pid, int resource, const void *limit, void *ret_old);
typedef void *Mmap(void *address, size_t bytes, int protection, int flags, int fd, long offset);
typedef void *Mmap64(void *address, size_t bytes, int protection, int flags, int fd, long long offset);
typedef int Munmap(void *address, size_t bytes);
typedef void *Mremap(void *address, size_t old_bytes, size_t bytes, int flags, void *new_address);
typedef void *Shmat(int id, const void *address, int flags);
typedef int Shmdt(const void *address);
typedef int PthreadCreate(pthread_t *ret, const pthread_attr_t *attributes, void *(*run)(void *),
                          void *argument);
typedef void *Dlopen(const char *file, int mode);

#define FOR_EACH_RESTRICTION(X) \
    X(Prctl, prctl) \
    X(Syscall, syscall) \
    X(Setrlimit, setrlimit) \
    X(Setrlimit, setrlimit64) \
    X(Prlimit, prlimit) \
    X(Prlimit, prlimit64)

#define FOR_EACH_MAPPER(X) \
    X(Mmap, mmap) \
    X(Mmap64, mmap64) \
    X(Munmap, munmap) \
    X(Mremap, mremap) \
    X(Shmat, shmat) \
    X(Shmdt, shmdt) \
    X(PthreadCreate, pthread_create)

#define FOR_EACH_SYSTEM_FUNCTION(X) FOR_EACH_RESTRICTION(X) FOR_EACH_MAPPER(X) X(Dlopen, dlopen)

#define DECLARE_HOOK(Type, name) \
    HIDDEN Type hook_##name; \
    extern HIDDEN Type *next_##name;
FOR_EACH_SYSTEM_FUNCTION(DECLARE_HOOK)

/* After a hook's definition. The hook has a name of its own, since the headers declare some of these
 * otherwise, and since the public name may lead to another library. */
#define EXPORT_HOOK(Type, name) \
    EXPORTED Type export_##name __asm__(#name) __attribute__((alias("hook_" #name)));

/* Not next_resolve(), which allocates: the caller may be an allocator that is setting itself up. */
#define NEXT(name) (likely(next_##name) ? next_##name : (system_resolve(), next_##name))
