#include "base/own-code.h"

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

static const char *const python_folders[] = { "/site-packages/", "/dist-packages/", "/lib/python3",
                                              "/lib64/python3", "<frozen " };

/* The first parts of the standard library's import paths. */
static const char *const go_packages[] = {
    "archive",  "bufio",   "bytes",   "cmp",      "compress", "container", "context", "crypto",
    "database", "debug",   "embed",   "encoding", "errors",   "expvar",    "flag",    "fmt",
    "go",       "hash",    "html",    "image",    "index",    "internal",  "io",      "iter",
    "log",      "maps",    "math",    "mime",     "net",      "os",        "path",    "plugin",
    "reflect",  "regexp",  "runtime", "slices",   "sort",     "strconv",   "strings", "sync",
    "syscall",  "testing", "text",    "time",     "unicode",  "unique",    "vendor",  "weak",
};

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

#define HAS_ANY(text, list) has_any(text, list, ARRAY_SIZE(list))

static bool has_any(const char *text, const char *const *parts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strstr(text, parts[i]))
            return true;
    return false;
}

/* "python3.11", "libpython3.11.so.1.0", or an extension module. */
static bool is_part_of_python(const char *module)
{
    const char *name = path_last_component(module);

    return skip_prefix(name + (skip_prefix(name, "lib") ? 3 : 0), "python3") ||
           HAS_ANY(module, python_folders);
}

/* A host's name, as in "go.uber.org/zap.New", has its dot before a slash. A module that was fetched has its
 * version in its path, and so has a program that was installed as one. */
static bool is_go_library(const char *function, const char *file)
{
    size_t length = strcspn(function, "./");
    bool is_hosted = function[length] == '.' && function[strcspn(function, "/([")] == '/';

    for (size_t i = 0; i < ARRAY_SIZE(go_packages) && !is_hosted; i++)
        if (strlen(go_packages[i]) == length && skip_prefix(function, go_packages[i]))
            return true;
    return !skip_prefix(function, "main.") &&
           (!function[0] || strstr(file, "@v") || strstr(file, "/vendor/"));
}

/* V8's built-in functions have no file. */
static bool is_node_library(const char *file)
{
    return !file[0] || skip_prefix(file, "node:") || strstr(file, "/node_modules/") ||
           skip_prefix(file, "/usr/share/nodejs/") || streq(path_last_component(file), "memmon.js");
}

/* A packaged program may be under /usr/lib too, but is not named like a library. Rust writes a trait's method
 * as "<Type as Trait>::method". */
bool code_is_library(const char *module, const char *function, const char *file)
{
    const char *name = path_last_component(module);

    if (streq(module, "java"))
        return STARTS_WITH_ANY(function, java_names);
    if (streq(module, "python"))
        return HAS_ANY(file, python_folders);
    if (streq(module, "javascript"))
        return is_node_library(file);
    if (streq(module, "go"))
        return is_go_library(function, file);
    return !module[0] || is_part_of_python(module) ||
           (strstr(name, ".so") && STARTS_WITH_ANY(module, system_folders)) ||
           (strstr(name, ".so") && STARTS_WITH_ANY(name, runtime_files)) || HAS_ANY(file, source_folders) ||
           STARTS_WITH_ANY(function + (function[0] == '<'), native_names) ||
           (!file[0] && skip_prefix(function, "<T as ")) || streq(function, "_start") || is_wrapper(function);
}

/* Where Python calls a library that has no lines, wherever that is installed, the Python line says more. */
bool site_consider(int *site, int index, bool has_file, bool is_native)
{
    if (*site < 0 || !is_native)
        *site = index;
    return has_file || !is_native;
}
