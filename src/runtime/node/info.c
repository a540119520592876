#include "runtime/info.h"

#include "base/units.h"

const RuntimeInfo node_info = {
    .name = "node",
    .title = "Node.js",
    .language = "JavaScript",
    .agent = AGENT_NODE,

    .library = PKGDATADIR "/memmon.js",
    .variable = "NODE_OPTIONS",
    .prefix = "--require=",
    .launcher = "node",
    .unquotable = " \"\\",
    .needs_restart = true,

    .files = { "node", "nodejs", "libnode" },
    .sampled_pool = "node-heap",
    .mapped_pool = "node-external",
    .slowness =
        "The stacks are renewed only at a collection, and it takes four of those, so use the live view "
        "until then. They lack garbage, what worker threads hold, and memory outside the heap that no "
        "function of Buffer made.",

    .own_native_bytes = 1024 * MIB,
};
