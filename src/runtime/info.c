#include "runtime/info.h"

#include <stdio.h>

#include "base/macros.h"
#include "base/paths.h"
#include "base/text.h"

#define INFO(name, NAME) &name##_info,
const RuntimeInfo *const runtime_infos[AGENT_KINDS] = { RUNTIMES(INFO) };

int agent_kind_from_name(const char *name)
{
    for (int kind = 0; kind < AGENT_KINDS; kind++)
        if (streq(name, runtime_infos[kind]->name))
            return kind;
    return -1;
}

bool runtime_is_agent_file(AgentKind kind, const char *name)
{
    const RuntimeInfo *info = runtime_infos[kind];

    name = skip_prefix(name, "memfd:") ?: name;
    for (size_t i = 0; i < ARRAY_SIZE(info->other_files); i++)
        if (info->other_files[i] && skip_prefix(name, info->other_files[i]))
            return true;
    return skip_prefix(name, path_last_component(info->library));
}

const char *runtime_find_library(const RuntimeInfo *info)
{
    static char paths[AGENT_KINDS][PATH_MAX];
    char *path = paths[agent_kind_from_name(info->name)];

    if (!path[0] && !product_find(path_last_component(info->library), LIBDIR, path))
        snprintf(path, PATH_MAX, "%s", info->library);
    return path;
}

#define CHOICE(name, NAME) " or " #name
const char *agent_kind_choices(void)
{
    return &RUNTIMES(CHOICE)[strlen(" or ")];
}

/* The native agent's line comes last, since it is for whatever the others are not. */
void runtime_write_advice(Buffer *text, const char *runtime, const char *service)
{
    int known = agent_kind_from_name(runtime);

    for (int kind = AGENT_KINDS - 1; kind >= 0; kind--) {
        const RuntimeInfo *info = runtime_infos[kind];

        if (known >= 0 && kind != known)
            continue;
        if (info->launcher)
            buffer_printf(text, "give %s:\n    ", info->launcher);
        else if (service)
            buffer_printf(text, "add under [Service]%s:\n    Environment=%s=", service, info->variable);
        else
            buffer_printf(text, "start it with:\n    %s=", info->variable);
        buffer_printf(text, "%s%s\n%s", info->prefix, runtime_find_library(info),
                      known < 0 && kind > 0 ? "or " : "");
    }
}

static const struct {
    const char *obstacle;
    const char *remedy;
} program_kinds[PROGRAM_KINDS] = {
    [PROGRAM_SET_ID] = { "the program is setuid or setgid or has file capabilities, so the loader preloads "
                         "no agent",
                         "Run a copy without those, as a user who has the rights that it needs." },
    [PROGRAM_STATIC] = { "the program is statically linked, so no agent can be loaded",
                         "Link it dynamically against glibc." },
    [PROGRAM_OTHER_PROCESSOR] = { "the program is for another architecture or word size than the agent",
                                  "Build it for this host's own architecture." },
    [PROGRAM_OTHER_LIBC] = { "the program does not use glibc, which libmemmon.so needs",
                             "With musl, use memmon attach, or preload " MUSL_AGENT_FILE "." },
    [PROGRAM_SANITIZED] = { "the program was built with a sanitizer, which must have the heap to itself",
                            "Use the sanitizer's own report of leaks, or build it without." },
};

const char *program_obstacle(ProgramKind kind)
{
    return program_kinds[kind].obstacle;
}

const char *program_remedy(ProgramKind kind)
{
    return program_kinds[kind].remedy;
}

const OwnHeap own_heaps[OWN_HEAPS] = {
    [OWN_HEAP_GO] = { "Go",
                      { NULL },
                      "Use Go's own profile: import net/http/pprof, and run go tool pprof on its "
                      "/debug/pprof/heap." },
    [OWN_HEAP_PYTHON] = { "Python",
                          { "python", "libpython" },
                          "Its tracemalloc module names the Python lines, and with PYTHONMALLOC=malloc the "
                          "agent "
                          "sees the objects, under C stacks." },
    [OWN_HEAP_NODE] = { "Node.js",
                        { "node", "libnode" },
                        "For JavaScript stacks, start node with --heap-prof, or with --inspect for Chrome's "
                        "DevTools." },
    [OWN_HEAP_RUBY] = { "Ruby",
                        { "ruby", "libruby" },
                        "ObjectSpace.trace_object_allocations, from objspace, names the Ruby lines." },
    [OWN_HEAP_PHP] = { "PHP",
                       { "php", "php-fpm" },
                       "With USE_ZEND_ALLOC=0 the agent sees the objects, under C stacks." },
};

unsigned own_heap_from_file(const char *name)
{
    for (unsigned i = 0; i < OWN_HEAPS; i++)
        for (size_t j = 0; j < ARRAY_SIZE(own_heaps[i].files) && own_heaps[i].files[j]; j++) {
            const char *rest = skip_prefix(name, own_heaps[i].files[j]);

            if (!rest)
                continue;
            rest += strspn(rest, "0123456789.-");
            if (!rest[0] || skip_prefix(rest, "so."))
                return i;
        }
    return OWN_HEAP_NONE;
}
