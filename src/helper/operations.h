/* All that the helper can be asked. */
#pragma once

#include "helper/operation.h"

/* Ends with NULL. */
extern const HelperOperation *const helper_operations[];
