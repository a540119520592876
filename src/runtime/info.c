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
