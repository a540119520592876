/* Which runtime a process's program file belongs to. The result is a byte, an AgentKind. */
#pragma once

#include "helper/operation.h"

extern const HelperOperation runtime_operation;
