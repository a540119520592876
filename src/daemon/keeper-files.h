/* What the keeper does to files for the daemon, which it does not trust: only to those named at the start. */
#pragma once

#include <limits.h>

#include "helper/privilege.h"

typedef struct KeeperFiles {
    Login user;
    const char *settings_path;
    const char *access_path; /* may be NULL */
    const char *runtime_directory;
    char state_directory[PATH_MAX];
} KeeperFiles;

typedef enum KeeperTask {
    KEEPER_READ_FILE,     /* the settings, the web settings, or a file that those name */
    KEEPER_OPEN_STATE,    /* takes no name */
    KEEPER_FIND_SOCKET,   /* API_SOCKET_NAME or AGENT_SOCKET_NAME; gives an O_PATH descriptor */
    KEEPER_MAKE_SOCKET,   /* gives the listening socket */
    KEEPER_REMOVE_SOCKET, /* gives its folder */
} KeeperTask;

/* Returns a descriptor, or a negative errno. */
int keeper_files_serve(const KeeperFiles *files, uint32_t task, const char *name);
