/* Makes a table's memfd and passes it to the daemon. Nothing here blocks, raises a signal, allocates or is a
 * cancellation point. Errors are negative errno, and errno itself is not kept. */
#pragma once

#include <stdbool.h>
#include <sys/un.h>

#include "agent/common/recorder.h"

/* Worked out once, since a host may later change its user or overwrite its environment. */
typedef struct DaemonAddresses {
    struct sockaddr_un sockets[TABLE_MAX_SOCKETS];
    size_t count;
    char own_directory[sizeof(struct sockaddr_un)]; /* if set, it holds the first socket and needs a check */
} DaemonAddresses;

/* `folder` ends in a slash, and is what a relative MEMMON_RUNTIME_DIR starts from. */
void handover_find_daemon(const char *folder, DaemonAddresses *ret);

/* The same for a runtime directory that is given. Returns false if it is too long for a socket. */
bool handover_choose_daemon(const char *folder, const char *chosen, DaemonAddresses *ret);

/* A number that changes when a daemon's socket is made or removed. */
uint64_t handover_identify_daemon(const DaemonAddresses *addresses);

/* Returns the descriptor of a file of zeros that starts with a table. It is mapped in this process and not in
 * its children, and the table only as far as its capacity. */
int handover_create_table(size_t size, const TableCapacity *capacity, bool reserve, Table **ret_table);

/* Under strict overcommit, touching a hole in the table can raise SIGBUS, so its memory must be reserved. */
bool handover_must_reserve(void);

/* Tells a daemon that finds the table by itself whether it is meant. */
void handover_note_sockets(const DaemonAddresses *addresses, Table *table);

int handover_send(const DaemonAddresses *addresses, int table_fd, const char *greeting);
void handover_close(int fd);
