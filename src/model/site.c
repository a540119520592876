#include "model/site.h"

#include "base/text.h"

static const char *const system_folders[] = { "/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/" };

/* Wherever they are, as under conda or Nix. */
static const char *const runtime_files[] = { "libc.so",     "libc++",     "libstdc++", "libgcc_s",
                                             "libpthread.", "ld-",        "libjvm.so", "libjemalloc",
                                             "libtcmalloc", "libmimalloc" };

static const char *const source_folders[] = { "/usr/include/",   "/include/c++/",     "/rustc/",
                                              "/usr/src/rustc-", "/.cargo/registry/", "/cargo/registry/",
                                              "/rust/deps/",     "/lib/rustlib/",     "/usr/lib/gcc/" };

static const char *const native_names[] = { "std::",   "__gnu_cxx::", "operator new", "boost::",
                                            "absl::",  "core::",      "alloc::",      "hashbrown::",
                                            "__rust_", "__rdl_",      "__libc_" };

static const char *const java_names[] = { "java.",    "javax.",  "jdk.",   "sun.",
                                          "com.sun.", "kotlin.", "scala.", "memmon." };

/* A wrapper's name is one of the second list, after one of the first. */
static const char *const wrapper_starts[] = { "x",  "z",   "e",    "s",     "p",        "ck",     "ztry",
                                              "g_", "my_", "ngx_", "safe_", "checked_", "CRYPTO_" };
static const char *const wrapper_ends[] = { "malloc",  "calloc", "realloc", "alloc",  "zalloc",
                                            "malloc0", "strdup", "strndup", "memdup", "malloc_usable" };

#define STARTS_WITH_ANY(text, list) starts_with_any(text, list, ARRAY_SIZE(list))

static bool starts_with_any(const char *text, const char *const *starts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (skip_prefix(text, starts[i]))
            return true;
    return false;
}

static bool is_wrapper(const char *function)
{
    for (size_t i = 0; i < ARRAY_SIZE(wrapper_starts); i++) {
        const char *rest = skip_prefix(function, wrapper_starts[i]);

        if (rest && text_find(rest, wrapper_ends, ARRAY_SIZE(wrapper_ends)) >= 0)
            return true;
    }
    return false;
}

static bool is_library_source(const char *file)
{
    for (size_t i = 0; i < ARRAY_SIZE(source_folders); i++)
        if (strstr(file, source_folders[i]))
            return true;
    return false;
}

/* A packaged program may be under /usr/lib too, but is not named like a library. Rust writes a trait's method
 * as "<Type as Trait>::method". */
bool line_is_library(const char *module, const SourceLine *line)
{
    const char *name = path_last_component(module), *function = line->function;

    if (streq(module, "java"))
        return STARTS_WITH_ANY(function, java_names);
    return !module[0] || (strstr(name, ".so") && STARTS_WITH_ANY(module, system_folders)) ||
           (strstr(name, ".so") && STARTS_WITH_ANY(name, runtime_files)) || is_library_source(line->file) ||
           STARTS_WITH_ANY(function + (function[0] == '<'), native_names) ||
           (!line->file[0] && skip_prefix(function, "<T as ")) || streq(function, "_start") ||
           is_wrapper(function);
}

const SourceLine *location_line(const Location *location, size_t index)
{
    static const SourceLine unknown = { "", "", 0 };

    return location->symbol ? &location->symbol->lines[index] : &unknown;
}

int stack_find_own_line(const Profile *profile, const Stack *stack)
{
    const Location *location;
    int index = 0;

    STACK_FOREACH (location, profile, stack)
        for (size_t i = 0; i < (location->symbol ? location->symbol->count : 1); i++, index++)
            if (!line_is_library(profile->modules.items[location->module].path, location_line(location, i)))
                return index;
    return -1;
}
