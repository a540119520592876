#include "runtime/info.h"

#include <math.h>

const RuntimeInfo go_info = {
    .name = "go",
    .title = "Go",
    .language = "Go",
    .agent = AGENT_GO,

    .sampled_pool = "go-heap",
    .mapped_pool = "go-stacks",
    .slowness = "Go renews its profile only at a collection, and it takes four of those. The profile lacks "
                "garbage, and "
                "what C code holds.",

    .own_native_bytes = INFINITY,
};
