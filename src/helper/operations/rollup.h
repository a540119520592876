/* A process's PSS and the like, from smaps_rollup. It takes no arguments, and the result is a ProcRollup. */
#pragma once

#include "helper/operation.h"

extern const HelperOperation rollup_operation;
