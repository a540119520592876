/* Which runtime a process's program file belongs to, and which release it is. */
#pragma once

#include "helper/operation.h"
#include "procfs/version.h"

typedef struct ProgramFile {
    uint8_t runtime; /* an AgentKind */
    char version[VERSION_SIZE];
    char image[VERSION_SIZE];
} ProgramFile;

extern const HelperOperation runtime_operation;
