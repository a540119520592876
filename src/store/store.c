#include "store/store.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"
#include "base/paths.h"
#include "base/worker.h"

#define STATE_NAME "state"

/* After a failed save, unless the interval is shorter. */
#define RETRY_SECONDS 30

enum {
    /* 10,000 processes take about 2 MiB. */
    STATE_MAX_BYTES = 256 << 20,
    /* Of each kind. */
    MAX_SET_ASIDE = 9,
};

struct Store {
    Model *model;
    char directory[PATH_MAX]; /* empty if there is none */
    bool made_by_unit;
    Folder folder; /* holds the lock */
    State state;
    Worker *worker;
    double save_time;
    bool started;
    bool loaded; /* the folder's file, so it may be replaced */
    bool saving;
    int last_error;
};

typedef struct SaveJob {
    Job job;
    Store *store; /* for finish() alone */
    int directory_fd;
    uint64_t number;
    Buffer contents;
    int error;
} SaveJob;

static StoreOpener *privileged_opener;

void store_set_opener(StoreOpener *opener)
{
    privileged_opener = opener;
}

void store_locate(const char *directory, char ret[static PATH_MAX])
{
    const char *systemd = getenv("STATE_DIRECTORY"), *xdg = getenv("XDG_STATE_HOME"), *home = getenv("HOME");

    ret[0] = '\0';
    if (directory)
        snprintf(ret, PATH_MAX, "%s", directory);
    else if (systemd && systemd[0])
        snprintf(ret, PATH_MAX, "%.*s", (int)strcspn(systemd, ":"), systemd);
    else if (xdg && xdg[0] == '/')
        snprintf(ret, PATH_MAX, "%s/memmond", xdg);
    else if (home && home[0] == '/')
        snprintf(ret, PATH_MAX, "%s/.local/state/memmond", home);
}

static int fail(const Store *store, int code, const char *step, Error *error)
{
    if (!store->directory[0])
        return error_set(error, code,
                         "cannot save the state, since HOME is not set; --state-dir names a place");
    return error_set(error, code, "cannot save the state in %.300s: %s%s", store->directory, step,
                     code == -EWOULDBLOCK ? "another memmond is using it (--state-dir picks another)"
                                          : strerror(-code));
}

static int take_folder(Store *store, Error *error)
{
    if (folder_is_open(&store->folder))
        return 0;

    int r = privileged_opener ? privileged_opener() : -ENOTCONN;
    if (r >= 0)
        folder_adopt(&store->folder, r);
    else if (r == -ENOTCONN && (r = directory_create(store->directory, 0700)) >= 0)
        r = folder_open(&store->folder, AT_FDCWD, store->directory);
    if (r < 0)
        return fail(store, r, "", error);
    /* Some filesystems have no locks, which is no reason to do without the state. */
    if (flock(store->folder.fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) {
        folder_close(&store->folder);
        return fail(store, -EWOULDBLOCK, "", error);
    }
    return 0;
}

static void drop_folder(Store *store)
{
    log_warning("%s has been removed or moved", store->directory);
    folder_close(&store->folder);
    store->loaded = false;
}

int store_new(Model *model, const char *directory, const char *procfs_path, Store **ret, Error *error)
{
    Store *store = calloc(1, sizeof *store);
    char path[PATH_MAX];

    if (!store || !(store->worker = worker_new())) {
        free(store);
        return error_set(error, -ENOMEM, "out of memory");
    }
    store->model = model;
    store->folder = FOLDER_CLOSED;
    store->made_by_unit = !directory && getenv(SHIPPED_UNIT_VARIABLE);
    store_locate(directory, store->directory);

    /* Other failures may pass, and the figures are worth serving meanwhile. */
    if (take_folder(store, error) == -EWOULDBLOCK) {
        store_free(store);
        return -EWOULDBLOCK;
    }

    /* Without it, processes are not matched. */
    snprintf(path, sizeof path, "%s/sys/kernel/random/boot_id", procfs_path);
    (void)file_read_once_at(AT_FDCWD, path, store->state.boot_id, sizeof store->state.boot_id);
    *ret = store;
    return 0;
}

void store_free(Store *store)
{
    if (!store)
        return;
    worker_free(store->worker);
    state_done(&store->state);
    folder_close(&store->folder);
    free(store);
}

/* Once for each run of like failures. */
static void report(Store *store, int code, const Error *error)
{
    store->model->health.save_failing[SAVED_STATE] = code < 0;
    if (code == store->last_error)
        return;
    if (code == 0)
        log_info("saved the state in %s again", store->directory);
    else
        log_warning("%s; a restart would lose the forecasts", error->message);
    store->last_error = code;
}

/* As state.damaged, state.damaged.2 and so on. Past the last number, that one is replaced. */
static int set_aside(Store *store, const char *kind, const char *cause)
{
    char name[32];
    bool taken = true;
    struct stat status;

    for (int number = 1; taken && number <= MAX_SET_ASIDE; number++) {
        if (number == 1)
            snprintf(name, sizeof name, STATE_NAME ".%s", kind);
        else
            snprintf(name, sizeof name, STATE_NAME ".%s.%d", kind, number);
        taken = fstatat(store->folder.fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0;
    }
    if (renameat(store->folder.fd, STATE_NAME, store->folder.fd, name) < 0)
        return -errno;
    log_warning("%s/" STATE_NAME " was set aside as %s%s: %s", store->directory, name,
                taken ? ", in place of an earlier one" : "", cause);
    return 0;
}

/* Only -EBADMSG and -EPROTONOSUPPORT say something about the contents. */
static int read_file(Store *store, Error *error)
{
    CLEANUP(buffer_done) Buffer contents = { 0 };
    /* Non-blocking, lest it be a FIFO. */
    CLEANUP(closep) int fd = openat(store->folder.fd, STATE_NAME, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0)
        return errno == ENOENT ? 0 : -errno;
    if (!S_ISREG(status.st_mode))
        return error_set(error, -EBADMSG, "it is not a regular file");

    int r = file_read_all(fd, STATE_MAX_BYTES, &contents);
    if (r == -EFBIG)
        return error_set(error, -EBADMSG, "it is larger than 256 MiB");
    return r < 0 ? r
                 : state_restore(&store->state, store->model, buffer_text(&contents), contents.length, error);
}

/* Whenever the folder is first had, what is in it is loaded before anything can replace it. */
static int load(Store *store, Error *error)
{
    Error cause = { "" };
    int r = take_folder(store, error);

    if (r < 0 || store->loaded)
        return r;
    r = read_file(store, &cause);
    if (r == -EBADMSG || r == -EPROTONOSUPPORT) {
        if ((r = set_aside(store, r == -EBADMSG ? "damaged" : "newer", cause.message)) < 0)
            return fail(store, r, "the old file is of no use, and cannot be set aside: ", error);
    } else if (r < 0) {
        return fail(store, r, "the old file is left alone until it can be read: ", error);
    }
    store->loaded = true;
    return 0;
}

/* The save at exit may meet a timed one that is still under way. The later must win. */
static void write_file(Job *job)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static uint64_t latest;
    SaveJob *save = (SaveJob *)job;

    pthread_mutex_lock(&lock);
    if (save->number > latest) {
        latest = save->number;
        save->error =
            file_replace(save->directory_fd, STATE_NAME, save->contents.data, save->contents.length);
    }
    pthread_mutex_unlock(&lock);
}

static void finish(Job *job)
{
    SaveJob *save = (SaveJob *)job;
    Store *store = save->store;
    Error error;

    store->saving = false;
    if (save->error == -ENOENT)
        drop_folder(store);
    else
        report(store, save->error < 0 ? fail(store, save->error, "", &error) : 0, &error);
}

static void release(Job *job)
{
    buffer_done(&((SaveJob *)job)->contents);
}

static int prepare_save(Store *store, SaveJob **ret, Error *error)
{
    static uint64_t saves;
    CLEANUP(freep) SaveJob *save = malloc(sizeof *save);
    int r = save ? 0 : -ENOMEM;

    if (save) {
        *save =
            (SaveJob){ { write_file, finish, release, NULL }, store, store->folder.fd, .number = ++saves };
        if ((r = state_encode(&store->state, store->model, &save->contents)) < 0)
            release(&save->job);
    }
    if (r < 0) {
        fail(store, r, "", error);
        return r;
    }
    *ret = TAKE_POINTER(save);
    return 0;
}

static void start_save(Store *store)
{
    SaveJob *save;
    Error error;
    int r = prepare_save(store, &save, &error);

    store->save_time = store->model->time;
    if (r < 0) {
        report(store, r, &error);
        return;
    }
    store->saving = true;
    worker_submit(store->worker, &save->job);
}

/* A save follows at once where it has something to tell: that a failure is over, or that one is to come. */
static int try_to_load(Store *store)
{
    Error error;
    int r = load(store, &error);

    if (r < 0)
        report(store, r, &error);
    else if (store->started || faccessat(store->folder.fd, ".", W_OK, 0) < 0)
        store->save_time = -INFINITY;
    return r;
}

void store_save_if_due(Store *store)
{
    Model *model = store->model;
    double interval = model->settings->state.save_interval_seconds;

    if (!store->started || (!store->loaded && error_is_shortage(store->last_error))) {
        store->save_time = model->time;
        try_to_load(store);
        store->started = true;
        return;
    }

    state_restore_late(&store->state, model);
    if (store->saving)
        worker_collect(store->worker);
    if (store->loaded && !store->saving &&
        model->time - store->save_time >= (store->last_error < 0 ? fmin(interval, RETRY_SECONDS) : interval))
        start_save(store);
}

/* A save that is under way has the descriptor. */
static void check_folder(Store *store)
{
    if (!store->saving && folder_is_lost(&store->folder))
        drop_folder(store);
}

bool store_repair(Store *store)
{
    check_folder(store);
    if (store->loaded)
        return true;

    int r = try_to_load(store);
    bool was_had = store->folder.generation > 0;
    return !(store->made_by_unit && was_had && !folder_is_open(&store->folder) && r == -EROFS);
}

const Folder *store_folder(const Store *store)
{
    return &store->folder;
}

const char *store_path(const Store *store)
{
    return store->directory;
}

const char *store_boot_id(const Store *store)
{
    return store->state.boot_id;
}

void store_visit_absent(const Store *store, AbsentVisitor *visit, void *context)
{
    state_visit_waiting(&store->state, visit, context);
}

int store_save_now(Store *store, Error *error)
{
    SaveJob *save;

    /* Before the first poll there is nothing to restore into, and nothing worth saving. */
    if (!store->started)
        return 0;
    check_folder(store);

    int r = load(store, error);
    if (r < 0 || (r = prepare_save(store, &save, error)) < 0)
        return r;
    write_file(&save->job);
    r = save->error;
    job_free(&save->job);
    return r < 0 ? fail(store, r, "", error) : 0;
}
