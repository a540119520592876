/* One connection to history.db, for one thread at a time. The first failure sticks, and makes the later calls
 * do nothing, so a caller checks once, at the end. Users keep the file across upgrades: to change its tables
 * or its blocks, raise the version and migrate. */
#pragma once

#include <sqlite3.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

#define HISTORY_FILE "history.db"

enum {
    HISTORY_VERSION = 1
};

/* Start from `{ 0 }`. */
typedef struct Database {
    sqlite3 *handle;
    int error; /* -EBADMSG if the file is damaged, and -EPROTONOSUPPORT if it is from a later release */
    Error cause;
    sqlite3_stmt *blocks; /* kept by periods.c, since thinning runs it for each series and hour */
} Database;

typedef sqlite3_stmt Statement;
DEFINE_CLEANUP(Statement *, sqlite3_finalize)

/* The folder must stay open until the database is closed. This one makes the file if there is none, and
 * returns whether it did. */
bool database_open_for_writing(Database *database, int folder_fd);

/* All that is read is of one moment. */
void database_open_for_reading(Database *database, int folder_fd);

/* Rolls back what was not committed. The error stays. */
void database_close(Database *database);

/* Whether the file has been removed or replaced. */
bool database_has_moved(const Database *database);

void database_fail(Database *database, int error, const char *cause);

/* Returns NULL after a failure, which the others take. */
Statement *database_prepare(Database *database, const char *sql);

/* Starts the statement afresh. `types` has a letter for each value: i for int64_t, t for a text and b for a
 * Buffer. They are not copied. */
void database_bind(Statement *statement, const char *types, ...);

/* Returns whether there is another row. */
bool database_step(Database *database, Statement *statement);

/* All three at once. Returns the first value of the first row, or 0. */
int64_t database_run(Database *database, const char *sql, const char *types, ...);
