#include "helper/operations.h"

#include "helper/operations/binary.h"
#include "helper/operations/debug-files.h"
#include "helper/operations/descriptors.h"
#include "helper/operations/go.h"
#include "helper/operations/inspection.h"
#include "helper/operations/jvm-counters.h"
#include "helper/operations/kills.h"
#include "helper/operations/pages.h"
#include "helper/operations/ranges.h"
#include "helper/operations/rollup.h"
#include "helper/operations/runtime.h"
#include "helper/operations/tables.h"
#include "helper/operations/tmpfs.h"

const HelperOperation *const helper_operations[] = {
    &binary_operation,       &descriptors_operation,   &go_operation,
    &inspection_operation,   &journal_kills_operation, &jvm_counters_operation,
    &kernel_kills_operation, &pages_operation,         &ranges_operation,
    &rollup_operation,       &runtime_operation,       &table_screening_operation,
    &tables_operation,       &tmpfs_operation,         NULL,
};
