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

/* "python3.13t", "libpython3.9.so.1.0" */
static bool is_any_file(const char *name, const char *const *files, size_t count)
{
    for (size_t i = 0; i < count && files[i]; i++) {
        const char *rest = skip_prefix(name, files[i]);
        size_t version = rest ? strspn(rest, "0123456789.-") : 0;

        if (!rest)
            continue;
        rest += version + (version > 0 && rest[version] == 't');
        rest += rest[0] == '.';
        if (!rest[0] || streq(rest, "so") || skip_prefix(rest, "so."))
            return true;
    }
    return false;
}

AgentKind runtime_from_file(const char *name)
{
    for (AgentKind kind = 0; kind < AGENT_KINDS; kind++)
        if (is_any_file(name, runtime_infos[kind]->files, ARRAY_SIZE(runtime_infos[kind]->files)))
            return kind;
    return AGENT_NATIVE;
}

bool runtime_is_agent_file(AgentKind kind, const char *name)
{
    const RuntimeInfo *info = runtime_infos[kind];

    name = skip_prefix(name, "memfd:") ?: name;
    for (size_t i = 0; i < ARRAY_SIZE(info->other_files); i++)
        if (info->other_files[i] && skip_prefix(name, info->other_files[i]))
            return true;
    return info->library && skip_prefix(name, path_last_component(info->library));
}

bool runtime_locate_library(const RuntimeInfo *info, char ret[static PATH_MAX])
{
    const char *name = path_last_component(info->library);
    char folder[PATH_MAX];

    snprintf(folder, sizeof folder, "%.*s", (int)(name - 1 - info->library), info->library);
    return product_find(name, folder, ret);
}

const char *runtime_find_library(const RuntimeInfo *info)
{
    static char paths[AGENT_KINDS][PATH_MAX];
    char *path = paths[agent_kind_from_name(info->name)];

    if (!path[0] && !runtime_locate_library(info, path))
        snprintf(path, PATH_MAX, "%s", info->library);
    return path;
}

#define CHOICE(name, NAME) ", " #name
const char *agent_kind_choices(void)
{
    return &RUNTIMES(CHOICE)[strlen(", ")];
}

/* The native agent's line comes last, since it is for whatever the others are not. */
void runtime_write_advice(Buffer *text, const char *runtime, const char *service)
{
    int known = agent_kind_from_name(runtime);

    if (known >= 0 && !runtime_infos[known = (int)runtime_infos[known]->agent]->library)
        buffer_append_text(text, "start its profile with:\n    memmon attach PID\n");
    for (int kind = AGENT_KINDS - 1; kind >= 0; kind--) {
        const RuntimeInfo *info = runtime_infos[kind];

        if ((known >= 0 && kind != known) || !info->library)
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
        if (is_any_file(name, own_heaps[i].files, ARRAY_SIZE(own_heaps[i].files)))
            return i;
    return OWN_HEAP_NONE;
}
