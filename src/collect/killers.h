/* Notices whether systemd-oomd and earlyoom run, and reads earlyoom's thresholds. They are known by their
 * units, since any user can give a process their names. */
#pragma once

#include "collect/context.h"

/* In each poll, after the processes. */
void killers_poll(CollectContext *context);
