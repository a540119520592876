#include "runtime/info.h"

#include "wire/pools.h"

const RuntimeInfo native_info = {
    .name = "native",
    .title = "native",
    .language = "native",
    .agent = AGENT_NATIVE,

    .library = LIBDIR "/libmemmon.so",
    .variable = "LD_PRELOAD",
    .prefix = "",
    .unquotable = " :$",

    .other_files = { "libmemmon-malloc.so", MUSL_AGENT_FILE },
    .connects = "It tries once, when the program starts.",
    .sampled_pool = NATIVE_HEAP_POOL,
    .mapped_pool = NATIVE_MAPPINGS_POOL,
    .survives_fork = true,
};
