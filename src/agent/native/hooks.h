/* The C functions that the agent replaces. They are declared here, and not taken from the C library's
 * headers, so that they are exported whatever its version. */
#pragma once

#include "agent/native/sampling.h"

/* NOLINTBEGIN(readability-redundant-declaration,readability-inconsistent-declaration-parameter-name) */
#pragma GCC visibility push(default)
void *malloc(size_t size);
void *calloc(size_t count, size_t size);
void *realloc(void *pointer, size_t size);
void *reallocarray(void *pointer, size_t count, size_t size);
int posix_memalign(void **ret, size_t alignment, size_t size);
void *aligned_alloc(size_t alignment, size_t size);
void *memalign(size_t alignment, size_t size);
void *valloc(size_t size);
void *pvalloc(size_t size);
char *strdup(const char *s);
char *strndup(const char *string, size_t n);
void free(void *pointer);
void cfree(void *pointer);
void free_sized(void *pointer, size_t size);
void free_aligned_sized(void *pointer, size_t alignment, size_t size);

void *mallocx(size_t size, int flags);
void *rallocx(void *pointer, size_t size, int flags);
size_t xallocx(void *pointer, size_t size, size_t extra, int flags);
size_t sallocx(const void *pointer, int flags);
void dallocx(void *pointer, int flags);
void sdallocx(void *pointer, size_t size, int flags);

/* This one is only called. */
size_t malloc_usable_size(void *pointer);
#pragma GCC visibility pop
/* NOLINTEND(readability-redundant-declaration,readability-inconsistent-declaration-parameter-name) */
