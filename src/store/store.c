#include "store/store.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/file.h>

#include "base/file.h"
#include "base/log.h"
#include "base/worker.h"
#include "store/state.h"

#define STATE_NAME "state"

/* 10,000 processes take about 2 MiB. */
enum {
    STATE_MAX_BYTES = 256 << 20
};

struct Store {
    char directory[PATH_MAX]; /* empty if there is none */
    int directory_fd;         /* holds the lock */
    State state;
    Worker *worker;
    double save_time;
    bool started;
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

static void default_directory(char ret[static PATH_MAX])
{
    const char *systemd = getenv("STATE_DIRECTORY"), *xdg = getenv("XDG_STATE_HOME"), *home = getenv("HOME");

    if (systemd && systemd[0])
        snprintf(ret, PATH_MAX, "%.*s", (int)strcspn(systemd, ":"), systemd);
    else if (xdg && xdg[0] == '/')
        snprintf(ret, PATH_MAX, "%s/memmond", xdg);
    else if (home && home[0] == '/')
        snprintf(ret, PATH_MAX, "%s/.local/state/memmond", home);
}

Store *store_new(const char *directory, const char *procfs_path)
{
    Store *store = calloc(1, sizeof *store);
    char path[PATH_MAX];

    if (!store || !(store->worker = worker_new())) {
        free(store);
        return NULL;
    }
    store->directory_fd = -1;
    if (directory)
        snprintf(store->directory, sizeof store->directory, "%s", directory);
    else
        default_directory(store->directory);

    /* Without it, processes are not matched. */
    snprintf(path, sizeof path, "%s/sys/kernel/random/boot_id", procfs_path);
    (void)file_read_once_at(AT_FDCWD, path, store->state.boot_id, sizeof store->state.boot_id);
    return store;
}

void store_free(Store *store)
{
    if (!store)
        return;
    worker_free(store->worker);
    state_done(&store->state);
    closep(&store->directory_fd);
    free(store);
}

/* Once for each run of like failures. */
static void report(Store *store, int error)
{
    if (error == store->last_error)
        return;
    if (error == 0)
        log_info("saved the state in %s again", store->directory);
    else if (!store->directory[0])
        log_warning("cannot save the state, since HOME is not set; --state-dir names a place");
    else
        log_warning("cannot save the state in %s, so a restart would lose the forecasts: %s",
                    store->directory,
                    error == -EWOULDBLOCK ? "another memmond is using it" : strerror(-error));
    store->last_error = error;
}

static void set_aside(Store *store, const char *name, const char *cause)
{
    if (renameat(store->directory_fd, STATE_NAME, store->directory_fd, name) == 0)
        log_warning("%s/" STATE_NAME " was set aside as %s: %s", store->directory, name, cause);
    else
        log_warning("%s/" STATE_NAME " was not loaded (%s), and cannot be set aside: %m", store->directory,
                    cause);
}

/* Fails only for a shortage, which is no fault of the file's. */
static int load(Store *store, Model *model)
{
    CLEANUP(buffer_done) Buffer contents = { 0 };
    /* Non-blocking, lest it be a FIFO. */
    CLEANUP(closep) int fd = openat(store->directory_fd, STATE_NAME, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    int r = fd < 0 ? -errno : file_read_all(fd, STATE_MAX_BYTES, &contents);
    Error error;

    if (r == -ENOENT)
        return 0;
    if (r < 0)
        error_set(&error, r, "%s", strerror(-r));
    else
        r = state_restore(&store->state, model, buffer_text(&contents), contents.length, &error);
    if (error_is_shortage(r))
        return r;
    if (r < 0)
        set_aside(store, r == -EPROTONOSUPPORT ? STATE_NAME ".newer" : STATE_NAME ".damaged", error.message);
    return 0;
}

/* Whenever the folder is first had, what is in it is loaded before anything can replace it. */
static int open_directory(Store *store, Model *model)
{
    if (store->directory_fd >= 0)
        return 0;

    int r = directory_create(store->directory, 0700);
    if (r < 0)
        return r;
    CLEANUP(closep) int fd = open(store->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* Some filesystems have no locks, which is no reason to do without the state. */
    if (fd < 0 || (flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK))
        return -errno;
    store->directory_fd = TAKE_FD(fd);
    if ((r = load(store, model)) < 0)
        closep(&store->directory_fd);
    return r;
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

    save->store->saving = false;
    report(save->store, save->error);
    /* The folder has been removed; the next save makes it again. */
    if (save->error == -ENOENT)
        closep(&save->store->directory_fd);
}

static void release(Job *job)
{
    buffer_done(&((SaveJob *)job)->contents);
}

static Job *prepare_save(Store *store, Model *model)
{
    static uint64_t saves;
    SaveJob *save = malloc(sizeof *save);
    int r = save ? open_directory(store, model) : -ENOMEM;

    if (r >= 0) {
        *save =
            (SaveJob){ { write_file, finish, release, NULL }, store, store->directory_fd, .number = ++saves };
        if ((r = state_encode(&store->state, model, &save->contents)) >= 0)
            return &save->job;
        release(&save->job);
    }
    free(save);
    report(store, r);
    return NULL;
}

void store_tend(Store *store, Model *model)
{
    if (!store->started || (store->directory_fd < 0 && error_is_shortage(store->last_error))) {
        store->started = true;
        store->save_time = model->time;
        report(store, open_directory(store, model));
        return;
    }

    state_restore_late(&store->state, model);
    if (store->saving)
        worker_collect(store->worker);
    if (store->saving || model->time - store->save_time < model->settings->state.save_interval_seconds)
        return;
    store->save_time = model->time;
    Job *job = prepare_save(store, model);
    if (job) {
        store->saving = true;
        worker_submit(store->worker, job);
    }
}

int store_directory_fd(const Store *store, const char **ret_path)
{
    *ret_path = store->directory;
    return store->directory_fd;
}

void store_save_now(Store *store, Model *model)
{
    /* Before the first poll there is nothing to restore into, and nothing worth saving. */
    Job *job = store->started ? prepare_save(store, model) : NULL;

    if (!job)
        return;
    write_file(job);
    finish(job);
    job_free(job);
}
