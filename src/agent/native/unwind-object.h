/* What the unwinder's own files need to know about loaded objects, beyond unwind.h. */
#pragma once

#include <dlfcn.h>

#include "unwind-reader.h"
#include "unwind.h"

/* The macro comes with _dl_find_object(). Define UNWIND_WITH_LIBGCC to try the fallbacks anywhere. */
#if defined(DLFO_STRUCT_HAS_EH_DBASE) && !defined(UNWIND_WITH_LIBGCC)
#define UNWIND_HAS_FIND_OBJECT 1
#else
#define UNWIND_HAS_FIND_OBJECT 0
#endif

#if !defined(UNWIND_WITH_LIBGCC) && defined(__x86_64__) && defined(__LP64__)
#define UNWIND_HAS_OWN_WALK 1
#else
#define UNWIND_HAS_OWN_WALK 0
#endif

void unwind_objects_init(void);

/* The readable segment that holds `address`, or an empty reader. */
Reader unwind_object_segment(const UnwindObject *object, uintptr_t address);

/* A number that differs between any two objects that are ever loaded, unless their code is the same. It is 0
 * for an object that can be unloaded and has no build ID. */
uint64_t unwind_object_identity(const UnwindObject *object);

/* Whether the address is in the shared library that this code is part of. */
bool unwind_is_own_code(uintptr_t address);
bool unwind_is_libc(uintptr_t address);
