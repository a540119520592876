#include "runtime/info.h"

const RuntimeInfo native_info = {
    .name = "native",
    .library = LIBDIR "/libmemmon.so",
};
