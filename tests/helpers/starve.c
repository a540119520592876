/*
 * Preloaded into the daemon, this makes allocations fail, its libraries' included, as the Plan in the file
 * that TEST_STARVE_FILE names says. It is not followed until the event loop runs.
 */
#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <gnutls/gnutls.h>
#include <microhttpd.h>
#include <pthread.h>
#include <pwd.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <systemd/sd-event.h>

#include "base/macros.h"

enum {
    LOADER_BYTES = 192 << 10
};

typedef struct Plan {
    _Atomic int64_t first;    /* the number of the allocation that fails, from 1; 0 for none */
    _Atomic int64_t last;     /* so do those up to this one */
    _Atomic int64_t requests; /* 0 spares those of HTTP requests, so that a test can watch */
    _Atomic int64_t seen;
} Plan;

/* ASan's allocator if there is one, else the C library's. Finding them with dlsym() would allocate. */
void *asan_malloc(size_t size) __asm__("__interceptor_malloc") __attribute__((weak));
void *asan_calloc(size_t count, size_t size) __asm__("__interceptor_calloc") __attribute__((weak));
void *asan_realloc(void *old, size_t size) __asm__("__interceptor_realloc") __attribute__((weak));
void *libc_malloc(size_t size) __asm__("__libc_malloc");
void *libc_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *libc_realloc(void *old, size_t size) __asm__("__libc_realloc");

static Plan *plan;
static _Atomic bool looping;
static __thread bool spared __attribute__((tls_model("initial-exec")));
static __thread bool in_request __attribute__((tls_model("initial-exec")));

static __typeof__(sd_event_run) *next_event_run;
static __typeof__(MHD_run) *next_run;
static __typeof__(MHD_add_connection) *next_add_connection;

__attribute__((constructor)) static void map_plan(void)
{
    const char *path = getenv("TEST_STARVE_FILE");
    int fd = path ? open(path, O_RDWR | O_CLOEXEC) : -1;

    if ((plan = mmap(NULL, sizeof *plan, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)) == MAP_FAILED)
        err(1, "cannot map TEST_STARVE_FILE");
    close(fd);
    /* glibc 2.36 crashes if the first allocation of its first look-up fails. */
    (void)getpwuid(0);
    next_event_run = dlsym(RTLD_NEXT, "sd_event_run");
    next_run = dlsym(RTLD_NEXT, "MHD_run");
    next_add_connection = dlsym(RTLD_NEXT, "MHD_add_connection");
}

/* The threads that do the slow part of a request say so in their names. */
static bool serves_request(void)
{
    char name[16] = "";

    return in_request || (prctl(PR_GET_NAME, name) == 0 && strncmp(name, "http-", strlen("http-")) == 0);
}

static bool fails(void)
{
    if (!looping || spared || plan->first == 0 || (!plan->requests && serves_request()))
        return false;
    int64_t number = ++plan->seen;
    if (number < plan->first || number > plan->last)
        return false;
    errno = ENOMEM;
    return true;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the headers have other names */
/* The loader ends the process if it gets no memory for a thread's variables in a module of NSS. */
static bool is_in_loader(const void *address)
{
    return (uintptr_t)address - getauxval(AT_BASE) < LOADER_BYTES;
}

void *malloc(size_t size)
{
    return !is_in_loader(__builtin_return_address(0)) && fails()
               ? NULL
               : (asan_malloc ? asan_malloc : libc_malloc)(size);
}

void *calloc(size_t count, size_t size)
{
    return fails() ? NULL : (asan_calloc ? asan_calloc : libc_calloc)(count, size);
}

void *realloc(void *old, size_t size)
{
    return size > 0 && fails() ? NULL : (asan_realloc ? asan_realloc : libc_realloc)(old, size);
}

/* ASan's versions of these two would go straight to its allocator. */
void *reallocarray(void *old, size_t count, size_t size)
{
    size_t bytes;

    return __builtin_mul_overflow(count, size, &bytes) ? NULL : realloc(old, bytes);
}

char *strdup(const char *text)
{
    size_t size = strlen(text) + 1;
    char *copy = malloc(size);

    return copy ? memcpy(copy, text, size) : NULL;
}

/* ASan calls this in each new thread, and gives up if it fails. */
int pthread_getattr_np(pthread_t thread, pthread_attr_t *attributes)
{
    spared = true;
    __typeof__(pthread_getattr_np) *next = dlsym(RTLD_NEXT, "pthread_getattr_np");
    int result = next(thread, attributes);
    spared = false;
    return result;
}

/* In a handshake, a failure makes GMP abort and libtasn1 crash. */
int gnutls_handshake(gnutls_session_t session)
{
    spared = true;
    __typeof__(gnutls_handshake) *next = dlsym(RTLD_NEXT, "gnutls_handshake");
    int result = next(session);
    spared = false;
    return result;
}

int sd_event_run(sd_event *event, uint64_t timeout)
{
    looping = true;
    return next_event_run(event, timeout);
}

enum MHD_Result MHD_run(struct MHD_Daemon *daemon)
{
    in_request = true;
    enum MHD_Result result = next_run(daemon);
    in_request = false;
    return result;
}

enum MHD_Result MHD_add_connection(struct MHD_Daemon *daemon, int fd, const struct sockaddr *address,
                                   socklen_t length)
{
    in_request = true;
    enum MHD_Result result = next_add_connection(daemon, fd, address, length);
    in_request = false;
    return result;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
