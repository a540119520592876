#include "runtime/info.h"

#include "wire/pools.h"

const RuntimeInfo python_info = {
    .name = "python",
    .title = "Python",
    .language = "Python",
    .agent = AGENT_NATIVE,

    .files = { "python", "libpython" },
    .sampled_pool = PYTHON_HEAP_POOL,
};
