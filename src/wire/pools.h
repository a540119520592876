/* The pools that come from the native agent's table. */
#pragma once

#define NATIVE_HEAP_POOL "native-heap"
#define NATIVE_MAPPINGS_POOL "native-mappings"
#define PYTHON_HEAP_POOL "python-heap"
