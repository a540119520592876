/* Polls the host's own figures, through held descriptors. */
#pragma once

#include "collect/context.h"

/* Only meminfo is a must; for that it returns a negative errno, having opened the rest. */
int host_files_open(HostFiles *files, int procfs_fd);
void host_files_close(HostFiles *files);

/* Takes the result of kills_check(), which must come before anything shows the aftermath of a kill. */
void host_poll(CollectContext *context, Vmstat vmstat);
