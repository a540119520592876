/* A client of a Unix socket can pass descriptors with its request. The kernel drops them on our thread, and
 * for a socket with SO_LINGER that waits for as long as the client likes, or until a signal comes. So signals
 * keep coming while such a listener runs. System calls are restarted, and nothing else notices. */
#pragma once

#include <stdbool.h>

void nudge_set(bool on);
