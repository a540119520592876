#include "runtime/info.h"

const RuntimeInfo jvm_info = {
    .name = "jvm",
    .library = LIBDIR "/libmemmon-jvm.so",
};
