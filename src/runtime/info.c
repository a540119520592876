#include "runtime/info.h"

#include "base/macros.h"

#define INFO(name, NAME) &name##_info,
const RuntimeInfo *const runtime_infos[AGENT_KINDS] = { RUNTIMES(INFO) };

int agent_kind_from_name(const char *name)
{
    for (int kind = 0; kind < AGENT_KINDS; kind++)
        if (streq(name, runtime_infos[kind]->name))
            return kind;
    return -1;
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
        buffer_printf(text, "%s%s\n%s", info->prefix, info->library, known < 0 && kind > 0 ? "or " : "");
    }
}

void runtime_write_brief_advice(Buffer *text)
{
    buffer_printf(text, "start it with %s=%s", native_info.variable, basename(native_info.library));
    for (int kind = AGENT_NATIVE + 1; kind < AGENT_KINDS; kind++) {
        const RuntimeInfo *info = runtime_infos[kind];

        buffer_printf(text, ", or a %s with %s%s", info->title, info->prefix, info->library);
    }
}
