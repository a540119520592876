/* The operators are written in C, so that a C host is not made to load a C++ runtime. Exceptions pass through
 * by the unwind tables, as nothing here has anything to undo. There are three cases:
 *
 * - The next operators are a C++ runtime's, which only call malloc() and free(). The agent takes that short
 * cut itself, and leaves failures to the runtime.
 * - They are an allocator's, or the program has replaced some. Each is passed on to its like.
 * - There are none, because the C++ came in by dlopen(). The agent does what a runtime would. */
#include "agent/native/operators.h"

#include <dlfcn.h>
#include <string.h>

#include "agent/native/hooks.h"
#include "agent/native/unwind.h"

#if __SIZEOF_SIZE_T__ == 8 || defined(__s390__)
#define SIZE "m"
#else
#define SIZE "j"
#endif
#define ALIGN "St11align_val_t"
#define NOTHROW "RKSt9nothrow_t"

/* A form of operator new is a sum of these. */
enum {
    NEW_PLAIN = 0,
    NEW_ARRAY = 1,
    NEW_NOTHROW = 2,
    NEW_ALIGNED = 4,
    NEW_FORMS = 8,
};

/* Name, symbol, parameters, form, alignment and nothrow tag. */
#define FOR_EACH_NEW(X) \
    X(new_object, "_Znw" SIZE, (size_t size), NEW_PLAIN, 0, NULL) \
    X(new_array, "_Zna" SIZE, (size_t size), NEW_ARRAY, 0, NULL) \
    X(new_object_nothrow, "_Znw" SIZE NOTHROW, (size_t size, void *tag), NEW_NOTHROW, 0, tag) \
    X(new_array_nothrow, "_Zna" SIZE NOTHROW, (size_t size, void *tag), NEW_ARRAY | NEW_NOTHROW, 0, tag) \
    X(new_object_aligned, "_Znw" SIZE ALIGN, (size_t size, size_t align), NEW_ALIGNED, align, NULL) \
    X(new_array_aligned, "_Zna" SIZE ALIGN, (size_t size, size_t align), NEW_ARRAY | NEW_ALIGNED, align, \
      NULL) \
    X(new_object_aligned_nothrow, "_Znw" SIZE ALIGN NOTHROW, (size_t size, size_t align, void *tag), \
      NEW_ALIGNED | NEW_NOTHROW, align, tag) \
    X(new_array_aligned_nothrow, "_Zna" SIZE ALIGN NOTHROW, (size_t size, size_t align, void *tag), \
      NEW_ARRAY | NEW_ALIGNED | NEW_NOTHROW, align, tag)

/* Name, symbol, parameters, arguments, and what the standard has it do by default. */
#define FOR_EACH_DELETE(X) \
    X(delete_object, "_ZdlPv", (void *block), (block), free(block)) \
    X(delete_array, "_ZdaPv", (void *block), (block), delete_object(block)) \
    X(delete_object_sized, "_ZdlPv" SIZE, (void *block, size_t size), (block, size), delete_object(block)) \
    X(delete_array_sized, "_ZdaPv" SIZE, (void *block, size_t size), (block, size), delete_array(block)) \
    X(delete_object_nothrow, "_ZdlPv" NOTHROW, (void *block, void *tag), (block, tag), delete_object(block)) \
    X(delete_array_nothrow, "_ZdaPv" NOTHROW, (void *block, void *tag), (block, tag), delete_array(block)) \
    X(delete_object_aligned, "_ZdlPv" ALIGN, (void *block, size_t align), (block, align), free(block)) \
    X(delete_array_aligned, "_ZdaPv" ALIGN, (void *block, size_t align), (block, align), \
      delete_object_aligned(block, align)) \
    X(delete_object_sized_aligned, "_ZdlPv" SIZE ALIGN, (void *block, size_t size, size_t align), \
      (block, size, align), delete_object_aligned(block, align)) \
    X(delete_array_sized_aligned, "_ZdaPv" SIZE ALIGN, (void *block, size_t size, size_t align), \
      (block, size, align), delete_array_aligned(block, align)) \
    X(delete_object_aligned_nothrow, "_ZdlPv" ALIGN NOTHROW, (void *block, size_t align, void *tag), \
      (block, align, tag), delete_object_aligned(block, align)) \
    X(delete_array_aligned_nothrow, "_ZdaPv" ALIGN NOTHROW, (void *block, size_t align, void *tag), \
      (block, align, tag), delete_array_aligned(block, align))

#define DECLARE_NEW(name, symbol, parameters, ...) EXPORTED void *name parameters __asm__(symbol);
#define DECLARE_DELETE(name, symbol, parameters, ...) EXPORTED void name parameters __asm__(symbol);
FOR_EACH_NEW(DECLARE_NEW)
FOR_EACH_DELETE(DECLARE_DELETE)

#define NAME_NEW(name, symbol, parameters, form, ...) [form] = symbol,
static const char *const new_symbols[NEW_FORMS] = { FOR_EACH_NEW(NAME_NEW) };

static const char *const runtimes[] = { "libstdc++.so.6", "libc++.so.1", "libc++abi.so.1" };

static void *next_new[NEW_FORMS];
static bool takes_short_cut;
static bool program_has_operators;

static void *call_new(void *function, unsigned form, size_t size, size_t align, void *tag)
{
    switch (form & ~NEW_ARRAY) {
    case NEW_PLAIN:
        return ((void *(*)(size_t))function)(size);
    case NEW_NOTHROW:
        return ((void *(*)(size_t, void *))function)(size, tag);
    case NEW_ALIGNED:
        return ((void *(*)(size_t, size_t))function)(size, align);
    default:
        return ((void *(*)(size_t, size_t, void *))function)(size, align, tag);
    }
}

static void *find_in_loaded(const char *library, const char *symbol)
{
    void *handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD),
         *function = handle ? dlsym(handle, symbol) : NULL;

    if (handle)
        dlclose(handle);
    return is_agent_code(function) ? NULL : function;
}

/* The operator that the caller would have had without the agent. */
static void *find_late_new(unsigned form, const void *caller)
{
    UnwindObject object;
    void *function = NULL;

    if (unwind_find_object((uintptr_t)caller, &object) && object.path[0] != '\0')
        function = find_in_loaded(object.path, new_symbols[form]);
    for (size_t i = 0; !function && i < sizeof(runtimes) / sizeof(runtimes[0]); i++)
        function = find_in_loaded(runtimes[i], new_symbols[form]);
    return function;
}

static void *allocate(size_t size, size_t align)
{
    void *block;

    if (align <= sizeof(void *))
        return malloc(size > 0 ? size : 1);
    return posix_memalign(&block, align, size > 0 ? size : 1) == 0 ? block : NULL;
}

/* Only a runtime can run the new handler, throw, or catch what the program's own operator throws. */
static void *imitate_new(unsigned form, size_t size, size_t align, void *tag, const void *caller)
{
    if (form == NEW_ARRAY)
        return new_object(size);
    if (form == (NEW_ARRAY | NEW_ALIGNED))
        return new_object_aligned(size, align);

    void *block = program_has_operators && (form & NEW_NOTHROW) ? NULL : allocate(size, align);
    if (block)
        return block;

    void *function = find_late_new(form, caller);
    if (function)
        return call_new(function, form, size, align, tag);

    block = allocate(size, align);
    if (!block && !(form & NEW_NOTHROW))
        __builtin_abort(); /* as a program built without exceptions does; the caller cannot take NULL */
    return block;
}

static NEVER_INLINE void *pass_new_on(size_t size, size_t align, void *tag, unsigned form, const void *caller)
{
    size_t mark = sampling_begin();

    if (unlikely(!next_new[form]))
        return imitate_new(form, size, align, tag, caller);
    return sampling_end(mark, call_new(next_new[form], form, size, align, tag), size);
}

#define DEFINE_NEW(name, symbol, parameters, form, align, tag) \
    void *name parameters \
    { \
        void *block = !((form)&NEW_ALIGNED) && likely(takes_short_cut) ? malloc_inline(size) : NULL; \
\
        return likely(block) ? block : pass_new_on(size, align, tag, form, __builtin_return_address(0)); \
    }
FOR_EACH_NEW(DEFINE_NEW)

/* The slow path is a function of its own so that the fast one needs no frame. */
#define DEFINE_DELETE(name, symbol, parameters, arguments, by_default) \
    static void imitate_##name parameters \
    { \
        by_default; \
    } \
    static void(*next_##name) parameters = imitate_##name; \
    static NEVER_INLINE void name##_slowly parameters \
    { \
        sampling_free_slowly(block); \
        next_##name arguments; \
    } \
    void name parameters \
    { \
        if (sampling_may_have(block)) \
            name##_slowly arguments; \
        else \
            next_##name arguments; \
    }
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
FOR_EACH_DELETE(DEFINE_DELETE) /* NOLINT(misc-unused-parameters) */
#pragma GCC diagnostic pop

static bool is_runtimes(const void *function)
{
    UnwindObject object;

    if (!unwind_find_object((uintptr_t)function, &object))
        return false;

    const char *slash = strrchr(object.path, '/');
    for (size_t i = 0; slash && i < sizeof(runtimes) / sizeof(runtimes[0]); i++)
        if (strcmp(slash + 1, runtimes[i]) == 0)
            return true;
    return false;
}

/* Also notes what rules out the short cut. */
static void *find_next(const char *symbol, bool *all_are_runtimes)
{
    void *function = dlsym(RTLD_NEXT, symbol);

    if (function && !is_runtimes(function))
        *all_are_runtimes = false;
    if (!next_is_hooked(symbol))
        program_has_operators = true;
    return function;
}

#define RESOLVE_DELETE(name, symbol, ...) \
    function = find_next(symbol, &all_are_runtimes); \
    next_##name = function ? function : (void *)imitate_##name;

/* free() ignores the further arguments, in every calling convention that Linux has. */
#define CUT_DELETE_SHORT(name, ...) next_##name = (void *)next.free;

void operators_resolve(void)
{
    bool all_are_runtimes = true;
    void *function;

    for (unsigned form = 0; form < NEW_FORMS; form++)
        next_new[form] = find_next(new_symbols[form], &all_are_runtimes);
    FOR_EACH_DELETE(RESOLVE_DELETE)

    if (all_are_runtimes && !program_has_operators && next_is_hooked("malloc") && next_is_hooked("free")) {
        FOR_EACH_DELETE(CUT_DELETE_SHORT)
        takes_short_cut = true;
    }
}
