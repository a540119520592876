/* What there is to say about each runtime. The command line has this too, but none of the operations. */
#pragma once

#include "base/buffer.h"
#include "wire/runtimes.h"

typedef struct RuntimeInfo {
    const char *name;     /* as in JSON and flags */
    const char *title;    /* "the JVM agent" */
    const char *language; /* "Java stacks" */

    /* The agent is loaded by VARIABLE=PREFIXLIBRARY, or by LAUNCHER PREFIXLIBRARY. */
    const char *library;
    const char *variable;
    const char *prefix;
    const char *launcher;   /* NULL if there is none */
    const char *unquotable; /* characters that the library's path cannot have there */

    /* For memmon doctor. */
    const char *former_library; /* its file in an earlier release, or NULL */
    const char *folder_option;  /* with a launcher: comes between the library and the daemon's folder */
    const char *connects;       /* a sentence on when the agent looks for the daemon */
    const char *restart;        /* leads up to the command that starts the program again */
    bool survives_fork;

    /* For memmon run, if there is a launcher. The lists end with NULL. */
    const char *home_variable;      /* names the folder that has bin/LAUNCHER */
    const char *trial_arguments[3]; /* make the launcher start and end at once */
    const char *other_variables[3]; /* from which it also takes options */
    double own_native_bytes;        /* about the most that the runtime takes from malloc() for itself */
} RuntimeInfo;

#define DECLARE_INFO(name, NAME) extern const RuntimeInfo name##_info;
RUNTIMES(DECLARE_INFO)
#undef DECLARE_INFO

extern const RuntimeInfo *const runtime_infos[AGENT_KINDS];

/* Returns -1 for an unknown name. */
int agent_kind_from_name(const char *name);

/* "native or jvm" */
const char *agent_kind_choices(void);

/* Ends a sentence such as "To get them, " with the line that loads the agent. An unknown `runtime` gets every
 * runtime's line. `service` is NULL unless a unit starts the process, and then follows "[Service]". */
void runtime_write_advice(Buffer *text, const char *runtime, const char *service);

/* The same for all runtimes, as a clause without a line break. */
void runtime_write_brief_advice(Buffer *text);
