/* Polls the host's own figures, through held descriptors. */
#pragma once

#include "collect/context.h"

typedef struct HostFiles {
    int meminfo_fd;
    int vmstat_fd;
    int pressure_fd;
    int swappiness_fd;
} HostFiles;

/* Only meminfo is a must; for that it returns a negative errno, having opened the rest. */
int host_files_open(HostFiles *files, int procfs_fd);
void host_files_close(HostFiles *files);
void host_poll(CollectContext *context, const HostFiles *files);
