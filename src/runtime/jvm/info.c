#include "runtime/info.h"

#include "base/units.h"

const RuntimeInfo jvm_info = {
    .name = "jvm",
    .title = "JVM",
    .language = "Java",
    .agent = AGENT_JVM,

    .library = LIBDIR "/libmemmon-jvm.so",
    .variable = "JAVA_TOOL_OPTIONS",
    .prefix = "-agentpath:",
    .launcher = "java",
    .unquotable = " =$'\"",

    .files = { "libjvm" },
    .other_files = { JVM_AGENT_COPY_PREFIX },
    .sampled_pool = "jvm-heap",
    .mapped_pool = "jvm-direct",
    .folder_option = "=runtime_dir=",
    .connects = "It keeps trying, so it looks elsewhere or may not connect.",

    .rate_option = "=sample_bytes=",
    .home_variable = "JAVA_HOME",
    .trial_arguments = { "-Xmx16m", "-version" },
    .other_variables = { "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS" },
    .own_native_bytes = 128 * MIB,
};
