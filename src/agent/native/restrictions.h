/* The C library's functions by which a host restricts itself, with a seccomp filter or a limit on memory. The
 * agent takes note, and passes each call on unchanged. */
#pragma once

/* Part of next_resolve(). */
void restrictions_resolve(void);
