/* What the daemon may ask of the keeper. */
#pragma once

typedef enum KeeperTask {
    KEEPER_READ_FILE, /* the settings, the web settings, or a file that those name; see also gives_programs */
    KEEPER_OPEN_STATE,    /* takes no name */
    KEEPER_FIND_SOCKET,   /* API_SOCKET_NAME or AGENT_SOCKET_NAME; gives an O_PATH descriptor */
    KEEPER_MAKE_SOCKET,   /* gives the listening socket */
    KEEPER_REMOVE_SOCKET, /* gives its folder */
} KeeperTask;

/* Returns a descriptor, the keeper's error, or -ENOTCONN if there is no keeper. Any thread may ask. */
int keeper_ask(KeeperTask task, const char *name);

/* Call before there are threads. The socket must stay open. */
void keeper_use_socket(int fd);
