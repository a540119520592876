/* Finds the tables of agents that are running already. */
#pragma once

#include <sys/stat.h>

#include "helper/operation.h"

#define STAMP_OFFSET offsetof(Table, nodes[0].frame)

/* This daemon, as agents reach it. */
typedef struct Addressee {
    dev_t device; /* of agent.sock */
    ino_t inode;
    uint64_t stamp; /* the same for each daemon that listens at that place; 0 if there is no socket */
    /* Tables that name neither a socket nor a daemon. No bool, since the helper takes any bytes for this. */
    uint64_t takes_unnamed;
} Addressee;

/* Returns 1, 0, or a shortage as a negative errno. It follows the process's paths, which may hang, so never
 * call it on the event loop. */
int addressee_owns_table(const Addressee *addressee, int table_fd, int procfs_fd,
                         const ProcIdentity *identity);

/* Opens those of a process's tables that are meant for the Addressee in the arguments. Its result is the
 * descriptors alone. */
extern const HelperOperation tables_operation;

/* Tells which of the processes in a TableScreening may have a table, so that the many that have none do not
 * take a call each. The result is a uint64_t with a bit for each. */
extern const HelperOperation table_screening_operation;

enum {
    MAX_SCREENED = 64
};

typedef struct TableScreening {
    ProcIdentity processes[MAX_SCREENED]; /* unused ones are all zeros */
} TableScreening;
