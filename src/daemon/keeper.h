/* A child that stays root when root starts the daemon, and stands in for systemd. It starts the helper on
 * demand, does the few things of keeper-files.h, and ends with the daemon. */
#pragma once

#include "daemon/keeper-files.h"

/* Call before there are threads. Returns 0 or a negative errno. */
int keeper_start(const KeeperFiles *files, const char *procfs_path);

/* Notices if it has been killed. */
void keeper_check(void);

/* Waits until it and the helper have ended. */
void keeper_stop(void);
