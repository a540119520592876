#include "history/database.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/buffer.h"

enum {
    APPLICATION_ID = 0x6d6d6e64, /* "mmnd" */
    BUSY_MS = 2000,
};

/* Times are ticks and sizes KiB; see points.h. A kind is the code of a letter; see fields.h.
 *
 * A period is a time in which the daemon ran, and its blocks need no other period's. The newest has its
 * blocks in the journal, where one row has those of many series: for each, the step in its ID, the block's
 * length and the block. So a save writes only a few pages. */
static const char schema[] =
    "CREATE TABLE series (id INTEGER PRIMARY KEY AUTOINCREMENT, kind INTEGER NOT NULL, name TEXT NOT NULL,"
    " birth INTEGER NOT NULL, start INTEGER NOT NULL, stop INTEGER NOT NULL, peak INTEGER NOT NULL,"
    " own_limit INTEGER, is_new INTEGER, owner INTEGER, pid INTEGER, ppid INTEGER, uid INTEGER, comm TEXT,"
    " program TEXT, group_name TEXT, unit TEXT, container_id TEXT, pod_uid TEXT, cgroup TEXT, pool TEXT,"
    " user TEXT, runtime TEXT, version TEXT, ending TEXT, UNIQUE (kind, name, birth));"
    "CREATE INDEX series_by_stop ON series (kind, stop);"
    "CREATE INDEX large_series_by_program ON series (program, stop) WHERE peak >= 8192;"
    "CREATE INDEX large_series_without_group ON series (stop) WHERE group_name = '' AND peak >= 8192;"
    "CREATE TABLE periods (id INTEGER PRIMARY KEY, start INTEGER NOT NULL, stop INTEGER NOT NULL,"
    " step INTEGER);"
    "CREATE TABLE journal (period INTEGER NOT NULL, kind INTEGER NOT NULL, data BLOB NOT NULL);"
    "CREATE TABLE blocks (period INTEGER, kind INTEGER, series INTEGER, data BLOB NOT NULL,"
    " PRIMARY KEY (period, kind, series)) WITHOUT ROWID;";

static sqlite3_vfs vfs;

/* A daemon that has left root may not pass the folders above its state, so the path must stay as it is. */
static int keep_path(UNUSED sqlite3_vfs *unused, const char *path, int size, char *output)
{
    snprintf(output, (size_t)size, "%s", path);
    return SQLITE_OK;
}

static void register_vfs(void)
{
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    sqlite3_config(SQLITE_CONFIG_LOOKASIDE, 0, 0);
    sqlite3_config(SQLITE_CONFIG_PAGECACHE, NULL, 0, 0);

    const sqlite3_vfs *usual = sqlite3_vfs_find(NULL);
    if (!usual)
        return;
    vfs = *usual;
    vfs.zName = "memmond";
    vfs.xFullPathname = keep_path;
    sqlite3_vfs_register(&vfs, false);
}

void database_fail(Database *database, int error, const char *cause)
{
    if (database->error == 0)
        database->error = error_set(&database->cause, error, "%s", cause ?: strerror(-error));
}

static void check(Database *database, int code)
{
    int system = database->handle ? sqlite3_system_errno(database->handle) : 0;

    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB)
        database_fail(database, -EBADMSG, sqlite3_errstr(code));
    else if (code == SQLITE_NOMEM || code == SQLITE_FULL)
        database_fail(database, code == SQLITE_NOMEM ? -ENOMEM : -ENOSPC, NULL);
    else if ((code == SQLITE_IOERR || code == SQLITE_CANTOPEN) && system > 0 && system != ENOENT &&
             system != EBADMSG)
        database_fail(database, -system, NULL);
    else if (code == SQLITE_ERROR)
        database_fail(database,
                      skip_prefix(sqlite3_errmsg(database->handle), "no such table") ? -EBADMSG : -EIO,
                      sqlite3_errmsg(database->handle));
    else if (code != SQLITE_OK && code != SQLITE_ROW && code != SQLITE_DONE)
        database_fail(database, -EIO, sqlite3_errstr(code));
}

static void execute(Database *database, const char *sql)
{
    if (database->error == 0)
        check(database, sqlite3_exec(database->handle, sql, NULL, NULL, NULL));
}

/* Returns whether the file is empty. */
static bool open_file(Database *database, int folder_fd, int flags)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    char path[64];

    pthread_mutex_lock(&lock);
    if (!vfs.zName)
        register_vfs();
    if (!vfs.zName)
        database_fail(database, -ENOMEM, NULL);
    pthread_mutex_unlock(&lock);

    snprintf(path, sizeof path, "/proc/self/fd/%d/" HISTORY_FILE, folder_fd);
    if (database->error == 0)
        check(database, sqlite3_open_v2(path, &database->handle, flags | SQLITE_OPEN_NOMUTEX, "memmond"));
    if (database->error == 0)
        sqlite3_busy_timeout(database->handle, BUSY_MS);
    execute(database, "PRAGMA cache_size = -256; PRAGMA temp_store = MEMORY; PRAGMA trusted_schema = OFF");

    int64_t version = database_run(database, "PRAGMA user_version", "");
    bool is_empty = database_run(database, "SELECT count(*) FROM sqlite_master", "") == 0;
    if (!is_empty && database_run(database, "PRAGMA application_id", "") != APPLICATION_ID)
        database_fail(database, -EBADMSG, "it is not a history of memmond's");
    if (version > HISTORY_VERSION)
        database_fail(database, -EPROTONOSUPPORT, "it is from a later release");
    return is_empty && database->error == 0;
}

bool database_open_for_writing(Database *database, int folder_fd)
{
    /* SQLite would make it readable for all, and gives its other files the same mode. Closing a descriptor
     * would drop the locks of this process's readers, so none is opened. */
    if (mknodat(folder_fd, HISTORY_FILE, S_IFREG | 0600, 0) < 0 && errno != EEXIST)
        database_fail(database, -errno, NULL);

    bool is_new = open_file(database, folder_fd, SQLITE_OPEN_READWRITE);
    char stamp[96];

    if (is_new)
        execute(database, "PRAGMA auto_vacuum = INCREMENTAL");
    execute(database, "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = OFF;"
                      "PRAGMA wal_autocheckpoint = 64; PRAGMA journal_size_limit = 262144");
    if (!is_new)
        return false;
    snprintf(stamp, sizeof stamp, "PRAGMA application_id = %d; PRAGMA user_version = %d; COMMIT",
             APPLICATION_ID, HISTORY_VERSION);
    execute(database, "BEGIN");
    execute(database, schema);
    execute(database, stamp);
    return true;
}

void database_open_for_reading(Database *database, int folder_fd)
{
    if (faccessat(folder_fd, HISTORY_FILE, F_OK, 0) < 0 ||
        open_file(database, folder_fd, SQLITE_OPEN_READONLY))
        database_fail(database, -ENODATA, "nothing has been saved yet");
    execute(database, "BEGIN");
}

void database_close(Database *database)
{
    sqlite3_finalize(TAKE_POINTER(database->blocks));
    sqlite3_close_v2(TAKE_POINTER(database->handle));
}

bool database_has_moved(const Database *database)
{
    int has_moved = 0;

    sqlite3_file_control(database->handle, "main", SQLITE_FCNTL_HAS_MOVED, &has_moved);
    return has_moved;
}

Statement *database_prepare(Database *database, const char *sql)
{
    Statement *statement = NULL;

    if (database->error == 0)
        check(database, sqlite3_prepare_v2(database->handle, sql, -1, &statement, NULL));
    return statement;
}

static void bind_values(Statement *statement, const char *types, va_list values)
{
    sqlite3_reset(statement);
    for (int i = 0; statement && types[i]; i++)
        if (types[i] == 'i') {
            sqlite3_bind_int64(statement, i + 1, va_arg(values, int64_t));
        } else if (types[i] == 't') {
            sqlite3_bind_text(statement, i + 1, va_arg(values, const char *), -1, SQLITE_STATIC);
        } else {
            const Buffer *data = va_arg(values, const Buffer *);

            sqlite3_bind_blob64(statement, i + 1, buffer_text(data), data->length, SQLITE_STATIC);
        }
}

void database_bind(Statement *statement, const char *types, ...)
{
    va_list values;

    va_start(values, types);
    bind_values(statement, types, values);
    va_end(values);
}

bool database_step(Database *database, Statement *statement)
{
    int code = database->error == 0 ? sqlite3_step(statement) : SQLITE_DONE;

    check(database, code);
    return code == SQLITE_ROW;
}

int64_t database_run(Database *database, const char *sql, const char *types, ...)
{
    CLEANUP(sqlite3_finalizep) Statement *statement = database_prepare(database, sql);
    va_list values;

    va_start(values, types);
    bind_values(statement, types, values);
    va_end(values);
    if (!database_step(database, statement))
        return 0;

    int64_t value = sqlite3_column_int64(statement, 0);
    while (database_step(database, statement))
        ;
    return value;
}
