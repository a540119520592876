#include "helper/operations.h"

#include "helper/operations/kills.h"
#include "helper/operations/rollup.h"

const HelperOperation *const helper_operations[] = {
    &journal_kills_operation,
    &kernel_kills_operation,
    &rollup_operation,
    NULL,
};
