/* What there is to say about each runtime. The command line has this too, but none of the operations. */
#pragma once

#include "wire/runtimes.h"

typedef struct RuntimeInfo {
    const char *name;    /* as in JSON and flags */
    const char *library; /* the agent's path */
} RuntimeInfo;

#define DECLARE_INFO(name, NAME) extern const RuntimeInfo name##_info;
RUNTIMES(DECLARE_INFO)
#undef DECLARE_INFO

extern const RuntimeInfo *const runtime_infos[AGENT_KINDS];

/* Returns -1 for an unknown name. */
int agent_kind_from_name(const char *name);

/* "native or jvm" */
const char *agent_kind_choices(void);
