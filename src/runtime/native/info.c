#include "runtime/info.h"

const RuntimeInfo native_info = {
    .name = "native",
    .title = "native",
    .language = "native",

    .library = LIBDIR "/libmemmon.so",
    .variable = "LD_PRELOAD",
    .prefix = "",
    .unquotable = " :$",

    .other_files = { "libmemmon-malloc.so", MUSL_AGENT_FILE },
    .connects = "It tries once, when the program starts.",
    .sampled_pool = "native-heap",
    .mapped_pool = "native-mappings",
    .survives_fork = true,
};
