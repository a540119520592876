#include "helper/operations.h"

#include "helper/operations/rollup.h"

const HelperOperation *const helper_operations[] = {
    &rollup_operation,
    NULL,
};
