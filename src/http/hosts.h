/* A web site can have its own name resolve to 127.0.0.1, and then read the daemon through its visitor's
 * browser. The Host header still has the site's name, and so gives that away. */
#pragma once

#include "config/pattern.h"

/* Whether the value of a Host header is an address, a name of this host, or matches one of `allowed`. */
bool host_is_allowed(const char *header, const StringList *allowed);
