/* Node.js runs code from outside only through its debugging port, and SIGUSR1 opens that to every local user.
 */
#include "cli/attach/method.h"

static int attach(UNUSED Target *target, UNUSED const Attachment *attachment, Error *error)
{
    return error_set(
        error, -ENOTSUP,
        "Node.js has no safe way to load JavaScript from outside. With --agent native you get the "
        "stacks of its C++ code alone");
}

static int detach(UNUSED Target *target, UNUSED Error *error)
{
    return -ENOTCONN;
}

const AttachMethod node_attach_method = { attach, .detach = detach };
