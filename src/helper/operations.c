#include "helper/operations.h"

#include "helper/operations/jvm-counters.h"
#include "helper/operations/rollup.h"
#include "helper/operations/tables.h"

const HelperOperation *const helper_operations[] = {
    &jvm_counters_operation, &rollup_operation, &table_screening_operation, &tables_operation, NULL,
};
