/* Compiler hints for the agents, which include nothing of the daemon's. */
#pragma once

#include <features.h>

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

#define EXPORTED __attribute__((visibility("default")))
#define ALWAYS_INLINE __attribute__((always_inline)) inline
#define NEVER_INLINE __attribute__((noinline))

/* For a function that must leave no frame behind: `TAIL_CALL return next(...);` */
#ifdef __clang__
#define ENDS_IN_JUMP
#define TAIL_CALL __attribute__((musttail))
#else
#define ENDS_IN_JUMP __attribute__((optimize("O2", "optimize-sibling-calls")))
#define TAIL_CALL
#endif

/* A library that comes in by dlopen() gets the fast kind only from glibc. */
#ifdef __GLIBC__
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#else
#define THREAD_LOCAL __thread
#endif

/* On the declaration of a variable, this saves a load from the offset table at each use. */
#define HIDDEN __attribute__((visibility("hidden")))

/* Shared tables have plain fields, so the builtins stand in for <stdatomic.h>. */
#define LOAD(variable) __atomic_load_n(&(variable), __ATOMIC_SEQ_CST)
#define STORE(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_SEQ_CST)
#define EXCHANGE(variable, value) __atomic_exchange_n(&(variable), value, __ATOMIC_SEQ_CST)
#define FETCH_ADD(variable, amount) __atomic_fetch_add(&(variable), amount, __ATOMIC_SEQ_CST)
#define FETCH_SUB(variable, amount) __atomic_fetch_sub(&(variable), amount, __ATOMIC_SEQ_CST)

/* Cheaper than STORE, where it is enough that earlier writes are seen first. */
#define STORE_RELEASE(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_RELEASE)

/* On failure, `expected` becomes what was found. */
#define COMPARE_EXCHANGE(variable, expected, value) \
    __atomic_compare_exchange_n(&(variable), &(expected), value, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)
