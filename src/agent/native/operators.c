/* C++'s operators new and delete, which jemalloc, tcmalloc and mimalloc define without calling malloc().
 *
 * The operators are written in C, so that a C host is not made to load a C++ runtime. Exceptions pass through
 * by the unwind tables, as nothing here has anything to undo. There are three cases:
 *
 * - The next operators are a C++ runtime's, which only call malloc() and free(). The agent takes that short
 * cut itself, and leaves failures to the runtime.
 * - They are an allocator's, or the program has replaced some. Each is passed on to its like, by a jump if
 * that is known not to count twice.
 * - There are none. The agent withdraws its own, so C++ that comes in by dlopen() keeps its operators and is
 * seen at malloc(). Only code that was bound to the agent's at start-up still calls them. */
#include <string.h>

#include "agent/native/hooks.h"
#include "agent/native/operators.h"
#include "agent/native/sanitizer.h"
#include "agent/native/unwind.h"

#define DECLARE_NEW(name, symbol, parameters, ...) EXPORTED void *name parameters __asm__(symbol);
#define DECLARE_DELETE(name, symbol, parameters, ...) EXPORTED void name parameters __asm__(symbol);
FOR_EACH_NEW(DECLARE_NEW)
FOR_EACH_DELETE(DECLARE_DELETE)

#define NAME_NEW(name, symbol, parameters, form, ...) [form] = symbol,
static const char *const new_symbols[NEW_FORMS] = { FOR_EACH_NEW(NAME_NEW) };

static const char *const runtimes[] = { "libstdc++.so.6", "libc++.so.1", "libc++abi.so.1" };
static const char jemalloc[] = "libjemalloc.so.2";

static void *next_new[NEW_FORMS];
static bool takes_short_cut;

static ALWAYS_INLINE void *call_new(void *function, unsigned form, size_t size, size_t align, void *tag)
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

static void *allocate(size_t size, size_t align)
{
    void *block;

    if (align <= sizeof(void *))
        return malloc(size > 0 ? size : 1);
    return posix_memalign(&block, align, size > 0 ? size : 1) == 0 ? block : NULL;
}

/* With no runtime, there is no new handler to run and no way to throw. Arrays go through the plain
 * forms, which the program may have replaced. */
static void *imitate_new(unsigned form, size_t size, size_t align)
{
    if (form == NEW_ARRAY)
        return new_object(size);
    if (form == (NEW_ARRAY | NEW_ALIGNED))
        return new_object_aligned(size, align);

    void *block = allocate(size, align);
    if (!block && !(form & NEW_NOTHROW))
        __builtin_abort(); /* as a program built without exceptions does; the caller cannot take NULL */
    return block;
}

#define DECLARE_SLOWLY(name, symbol, parameters, ...) static NEVER_INLINE void *name##_slowly parameters;
FOR_EACH_NEW(DECLARE_SLOWLY)

/* Each form counts its size, and then jumps here: to the short cut, to the next operator, or to the slow way,
 * which takes the count back and calls that operator. */
#define NAME_SLOWLY(name, symbol, parameters, form, ...) [form] = name##_slowly,
static void *after_count[NEW_FORMS] = { FOR_EACH_NEW(NAME_SLOWLY) };

/* A jump to the next operator would count twice if that came back through malloc() or another form. So it is
 * made once a call has been seen not to, and never after one has. Every sample takes the slow way, so an
 * operator that comes back only for some sizes is found out within a few samples of those. */
static ALWAYS_INLINE void choose_way(unsigned form, size_t mark, size_t size, void *slow_way)
{
    static bool comes_back[NEW_FORMS];
    void *before = LOAD(after_count[form]), *way = before;

    if (!LOAD(comes_back[form]) && mark != this_thread.countdown)
        STORE(comes_back[form], true);
    if (LOAD(comes_back[form]))
        way = slow_way;
    else if (size > 0 && size < mark) /* otherwise an inner call may leave the countdown as it was */
        way = next_new[form];
    if (way != before)
        STORE(after_count[form], way);
}

static ALWAYS_INLINE void *pass_new_on(unsigned form, size_t size, size_t align, void *tag, void *slow_way)
{
    this_thread.countdown += size;

    size_t mark = sampling_begin();
    if (unlikely(!next_new[form]))
        return imitate_new(form, size, align);

    void *block = call_new(next_new[form], form, size, align, tag);
    if (!takes_short_cut)
        choose_way(form, mark, size, slow_way);
    return sampling_end(mark, block, size);
}

#define DEFINE_NEW(name, symbol, parameters, form, align, tag) \
    static void *name##_slowly parameters \
    { \
        return pass_new_on(form, size, align, tag, name##_slowly); \
    } \
    static void *name##_by_malloc parameters \
    { \
        void *block = next.malloc(size); \
\
        return likely(block) ? block : call_new(name##_slowly, form, size, align, tag); \
    } \
    void *name parameters \
    { \
        if (unlikely(sampling_count_down(size))) \
            return call_new(name##_slowly, form, size, align, tag); \
        return call_new(after_count[form], form, size, align, tag); \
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

static bool is_in_library(const void *function, const char *name)
{
    UnwindObject object;

    /* On an old glibc this asks dl_iterate_phdr(), which a sanitizer that is starting cannot pass on. */
    if (sanitizer_is_present() || !unwind_find_object((uintptr_t)function, &object))
        return false;

    const char *slash = strrchr(object.path, '/');
    return slash && strcmp(slash + 1, name) == 0;
}

static bool is_runtimes(const void *function)
{
    for (size_t i = 0; i < sizeof(runtimes) / sizeof(runtimes[0]); i++)
        if (is_in_library(function, runtimes[i]))
            return true;
    return false;
}

/* The short cut is ruled out by an allocator's operator, and by the program's own. */
static void *find_next(Exports *exports, const char *symbol, bool *all_are_runtimes)
{
    bool is_hooked = next_is_hooked(symbol);
    void *function = exports_match(exports, symbol);

    if (!is_hooked || (function && !is_runtimes(function)))
        *all_are_runtimes = false;
    return function;
}

#define RESOLVE_DELETE(name, symbol, ...) \
    function = find_next(exports, symbol, &all_are_runtimes); \
    next_##name = function ? function : (void *)imitate_##name;

/* free() ignores the further arguments, in every calling convention that Linux has. */
#define CUT_DELETE_SHORT(name, ...) next_##name = (void *)next.free;

#define CUT_NEW_SHORT(name, symbol, parameters, form, ...) \
    if (!((form)&NEW_ALIGNED)) \
        after_count[form] = name##_by_malloc;

void operators_resolve(Exports *exports)
{
    bool all_are_runtimes = true;
    void *function;

    for (unsigned form = 0; form < NEW_FORMS; form++)
        next_new[form] = find_next(exports, new_symbols[form], &all_are_runtimes);
    FOR_EACH_DELETE(RESOLVE_DELETE)

    if (all_are_runtimes && !sanitizer_is_present() && next_is_hooked("malloc") && next_is_hooked("free")) {
        FOR_EACH_DELETE(CUT_DELETE_SHORT)
        FOR_EACH_NEW(CUT_NEW_SHORT)
        takes_short_cut = true;
    }

    /* These two of jemalloc's only call free(), which would look for the sample again. */
    if (is_in_library(next.free, jemalloc) && next_is_hooked("free")) {
        if (is_in_library(next_delete_object, jemalloc))
            next_delete_object = next.free;
        if (is_in_library(next_delete_array, jemalloc))
            next_delete_array = next.free;
    }
}
