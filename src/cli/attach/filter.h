/* What a seccomp filter may do about a system call, whatever its arguments are. No I/O. */
#pragma once

#include <linux/filter.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* False unless it surely allows the call or makes it fail. `architecture` is an AUDIT_ARCH value. */
bool filter_is_harmless(const struct sock_filter *rules, size_t count, uint32_t architecture, uint32_t call);
