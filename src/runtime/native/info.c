#include "runtime/info.h"

const RuntimeInfo native_info = {
    .name = "native",
    .title = "native",
    .language = "native",

    .library = LIBDIR "/libmemmon.so",
    .variable = "LD_PRELOAD",
    .prefix = "",
    .unquotable = " :$",

    .former_library = "/libmemmon-malloc.so",
    .connects = "It tries once, when the program starts.",
    .sampled_pool = "native-heap",
    .survives_fork = true,
};
