/* What stands between a process and its stacks: its kind of program, which agents and allocators it has
 * loaded, and where its way to a daemon leads. The arguments are an Addressee. */
#pragma once

#include "helper/operations/tables.h"
#include "wire/table.h"

typedef enum Reach {
    REACH_UNKNOWN,
    REACH_NOTHING,
    REACH_OTHER_DAEMON,
    REACH_THIS_DAEMON,
} Reach;

typedef struct AgentSigns {
    bool has_runtime; /* the process is of this agent's runtime */
    bool is_loaded;
    bool is_installed;                   /* in the process's own root */
    uint8_t reach;                       /* of its table */
    char socket[TABLE_SOCKET_PATH_SIZE]; /* raw bytes: the one that it reaches, or else its last try */
} AgentSigns;

typedef struct Inspection {
    bool is_program_known;
    uint8_t program_kind; /* a ProgramKind */
    uint8_t own_heap;     /* an index of own_heaps */
    bool is_forked;
    bool is_confined; /* by seccomp, or about to be */
    bool has_table;
    bool was_attached; /* memmon has brought in the native agent */
    AgentSigns agents[AGENT_KINDS];

    bool program_defines_malloc;
    bool has_allocator; /* in a library of its own */

    bool finds_daemon; /* an agent would reach this one without being told where it is */
    bool has_own_root;
    bool has_own_tmp;
} Inspection;

extern const HelperOperation inspection_operation;
