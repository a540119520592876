/* glibc's allocator under its other names, for libraries that stand in front of it. */
#pragma once

#include <stddef.h>

void *glibc_malloc(size_t size) __asm__("__libc_malloc");
void *glibc_realloc(void *block, size_t size) __asm__("__libc_realloc");
void glibc_free(void *block) __asm__("__libc_free");
