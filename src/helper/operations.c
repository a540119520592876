#include "helper/operations.h"

#include "helper/operations/binary.h"
#include "helper/operations/rollup.h"

const HelperOperation *const helper_operations[] = {
    &binary_operation,
    &rollup_operation,
    NULL,
};
