/* What the keeper does to files for the daemon, which it does not trust: only to those named at the start. */
#pragma once

#include <limits.h>

#include "daemon/keeper-client.h"
#include "helper/privilege.h"

typedef struct KeeperFiles {
    Login user;
    const char *settings_path;
    const char *access_path; /* may be NULL */
    const char *runtime_directory;
    char state_directory[PATH_MAX];
    bool gives_programs; /* to the daemon of memmon run, since a brief program is gone before the helper is
                            asked */
} KeeperFiles;

/* Returns a descriptor, or a negative errno. */
int keeper_files_serve(const KeeperFiles *files, uint32_t task, const char *name);
