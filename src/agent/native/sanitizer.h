/* ASan, TSan, MSan and LSan bring a heap of their own, and watch every use of it. */
#pragma once

#include <stdbool.h>

bool sanitizer_is_present(void);
