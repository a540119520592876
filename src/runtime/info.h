/* What there is to say about each runtime. The command line has this too, but none of the operations. */
#pragma once

#include "base/buffer.h"
#include "procfs/elf.h"
#include "wire/runtimes.h"

typedef struct RuntimeInfo {
    const char *name;     /* as in JSON and flags */
    const char *title;    /* "the JVM agent" */
    const char *language; /* "Java stacks" */
    AgentKind agent;      /* whose table has its stacks */

    /* The agent is loaded by VARIABLE=PREFIXLIBRARY, or by LAUNCHER PREFIXLIBRARY. */
    const char *library; /* NULL if it has none to load */
    const char *variable;
    const char *prefix;
    const char *launcher;   /* NULL if there is none */
    const char *unquotable; /* characters that the library's path cannot have there */
    bool needs_restart;     /* since memmon attach cannot load it */

    /* For saying why stacks are missing. */
    const char *files[3];       /* its programs and libraries, but for a version */
    const char *other_files[2]; /* that its agent may be loaded from */
    const char *sampled_pool;   /* what its stacks divide */
    const char *mapped_pool;    /* and those that are marked as mapped */
    const char *folder_option;  /* may come between the library and the daemon's folder */
    const char *connects;       /* a sentence on when the agent looks for the daemon */
    const char *slowness;       /* sentences on why its stacks may not show a rise, or NULL */
    bool survives_fork;

    /* For memmon run, where a launcher may fail to load the agent. The lists end with NULL. */
    const char *rate_option;        /* follows the library, if its agent ignores MEMMON_SAMPLE_BYTES */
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

/* The runtime that a program or library of this name belongs to, or AGENT_NATIVE. */
AgentKind runtime_from_file(const char *name);

/* Whether a mapped file of this name is that agent. */
bool runtime_is_agent_file(AgentKind kind, const char *name);

/* "native, jvm, ..." */
const char *agent_kind_choices(void);

/* Ends a sentence such as "To get them, " with the line that loads the agent. An unknown `runtime` gets every
 * runtime's line. `service` is NULL unless a unit starts the process, and then follows "[Service]". */
void runtime_write_advice(Buffer *text, const char *runtime, const char *service);

#define MUSL_AGENT_FILE "libmemmon-musl.so"

/* The copy that memmon attach puts where a JVM can read it. The JVM's own PID follows. */
#define JVM_AGENT_COPY_PREFIX ".libmemmon-jvm-"

/* In the daemon's sentences, a command for a shell follows the last of these and runs to the end. */
#define COMMAND_INTRO " like this: "

/* Why the native agent cannot be loaded, as a clause; and a sentence on what would work. NULL for an ordinary
 * program. */
const char *program_obstacle(ProgramKind kind);
const char *program_remedy(ProgramKind kind);

/* A language whose objects do not come from malloc, and for which there is no agent. */
typedef struct OwnHeap {
    const char *title;
    const char *files[2]; /* the name of its program or library, but for a version */
    const char *remedy;   /* a sentence */
} OwnHeap;

enum {
    OWN_HEAP_NONE,
    OWN_HEAP_RUBY,
    OWN_HEAP_PHP,
    OWN_HEAPS,
};

extern const OwnHeap own_heaps[OWN_HEAPS];

/* Returns the index that the name of a mapped file stands for. */
unsigned own_heap_from_file(const char *name);

/* Where its agent is: beside this program, as in a build that is not installed, or else `library`. Only for
 * the main thread, and for a runtime that has a library. */
const char *runtime_find_library(const RuntimeInfo *info);

/* Likewise, but returns false if it is in neither place. */
bool runtime_locate_library(const RuntimeInfo *info, char ret[static PATH_MAX]);
