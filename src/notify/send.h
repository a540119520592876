/* How the daemon talks to memmond-notify. Its standard input is a URL, a newline and the body. It posts that
 * once, and says on standard error why that failed. */
#pragma once

enum {
    SEND_DONE = 0,
    SEND_FAILED = 1,
    SEND_REJECTED = 65, /* the receiver will never take this body */

    SEND_SECONDS = 10,
};
