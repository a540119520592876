#include "store/shelf.h"

#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"

#define FOLDER_NAME "incidents"
#define SUFFIX ".json"

typedef struct FileName {
    char text[INCIDENT_ID_SIZE + sizeof SUFFIX];
} FileName;

typedef struct ShelfJob {
    Job job;
    Shelf *shelf; /* for finish() alone */
    int fd;
    char id[INCIDENT_ID_SIZE];
    Buffer contents; /* none to remove the file */
    bool last;       /* made at exit */
    int error;
} ShelfJob;

typedef struct Loading {
    Shelf *shelf;
    ShelfLoaded *loaded;
} Loading;

static FileName file_name(const char *id)
{
    FileName name;

    snprintf(name.text, sizeof name.text, "%s" SUFFIX, id);
    return name;
}

int shelf_init(Shelf *shelf, ShelfSaved *saved, void *context)
{
    *shelf = (Shelf){ -1, .worker = worker_new(), .saved = saved, .context = context };
    return shelf->worker ? 0 : -ENOMEM;
}

void shelf_done(Shelf *shelf)
{
    worker_free(shelf->worker);
    closep(&shelf->fd);
}

static void report(Shelf *shelf, int error)
{
    if (error < 0 && error != shelf->last_error)
        log_warning("cannot save an incident in %s/" FOLDER_NAME ", so it is kept in memory for now: %s",
                    shelf->state_path, strerror(-error));
    shelf->last_error = error;
}

int shelf_read(const Shelf *shelf, const char *id, Incident **ret, Buffer *ret_body, Error *error)
{
    CLEANUP(buffer_done) Buffer text = { 0 };
    /* Non-blocking, lest it be a FIFO. */
    CLEANUP(closep)
    int fd = openat(shelf->fd, file_name(id).text, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
    struct stat status = { 0 };
    int r = fd < 0 || fstat(fd, &status) < 0 ? -errno : 0;

    if (r == -ELOOP || (r == 0 && !S_ISREG(status.st_mode)))
        return error_set(error, -EBADMSG, "it is not a regular file");
    if (r < 0 || (r = file_read_all(fd, INCIDENT_MAX_BYTES, &text)) < 0)
        return error_set(error, r, "%s", r == -EFBIG ? "it is larger than 8 MiB" : strerror(-r));
    return incident_parse(id, buffer_text(&text), text.length, ret, ret_body, error);
}

static int load_file(const struct dirent64 *entry, void *context)
{
    const Loading *loading = context;
    const char *suffix = strchr(entry->d_name, '.');
    char id[INCIDENT_ID_SIZE + 1];
    Incident *incident = NULL;
    Error error = { "its name is no incident's" };

    if (suffix && streq(suffix, SUFFIX ".new"))
        (void)unlinkat(loading->shelf->fd, entry->d_name, 0); /* left by a crash */
    if (!suffix || !streq(suffix, SUFFIX))
        return 0;
    snprintf(id, sizeof id, "%.*s", (int)(suffix - entry->d_name), entry->d_name);
    int r = incident_id_is_valid(id) ? shelf_read(loading->shelf, id, &incident, NULL, &error) : -EINVAL;
    if (r == 0)
        r = loading->loaded(incident, loading->shelf->context);
    if (error_is_shortage(r))
        return r;
    if (r < 0)
        log_warning("skipped %s/" FOLDER_NAME "/%s: %s", loading->shelf->state_path, entry->d_name,
                    error.message);
    return 0;
}

static bool open_folder(Shelf *shelf, int state_fd)
{
    if (mkdirat(state_fd, FOLDER_NAME, 0700) == 0)
        (void)fsync(state_fd);
    if ((shelf->fd = openat(state_fd, FOLDER_NAME, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0) {
        if (shelf->last_error != -errno)
            log_warning("cannot open %s/" FOLDER_NAME ", so incidents are kept in memory for now: %m",
                        shelf->state_path);
        shelf->last_error = -errno;
        return false;
    }
    shelf->last_error = 0;
    shelf->loaded = false;
    return true;
}

bool shelf_tend(Shelf *shelf, const Store *store, ShelfLoaded *loaded)
{
    int state_fd = store_directory_fd(store, &shelf->state_path);

    if (shelf->jobs > 0)
        worker_collect(shelf->worker);
    if ((!shelf_is_open(shelf) && (state_fd < 0 || !open_folder(shelf, state_fd))) || shelf->loaded)
        return false;
    shelf->loaded = !error_is_shortage(directory_list(shelf->fd, load_file, &(Loading){ shelf, loaded }));
    malloc_trim(0); /* a parsed file takes several times its size */
    return true;
}

/* A save at exit may meet an earlier one that is still under way, and must win. */
static void run(Job *job)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static bool exiting;
    ShelfJob *task = (ShelfJob *)job;
    FileName name = file_name(task->id);

    pthread_mutex_lock(&lock);
    exiting |= task->last;
    if (!task->contents.data)
        (void)unlinkat(task->fd, name.text, 0);
    else if (task->last || !exiting)
        task->error = file_replace(task->fd, name.text, task->contents.data, task->contents.length);
    pthread_mutex_unlock(&lock);
}

static void finish(Job *job)
{
    ShelfJob *task = (ShelfJob *)job;
    Shelf *shelf = task->shelf;

    shelf->jobs--;
    if (!task->contents.data)
        return;
    report(shelf, task->error);
    /* The folder has been removed, and is made again. */
    if (task->error == -ENOENT)
        closep(&shelf->fd);
    shelf->saved(task->id, task->error, shelf->context);
}

static void release(Job *job)
{
    closep(&((ShelfJob *)job)->fd);
    buffer_done(&((ShelfJob *)job)->contents);
}

int shelf_write(Shelf *shelf, const char *id, Buffer *contents, bool wait)
{
    CLEANUP(closep) int fd = fcntl(shelf->fd, F_DUPFD_CLOEXEC, 0);

    if (fd < 0)
        return -errno;
    ShelfJob *task = contents->failed ? NULL : malloc(sizeof *task);
    if (!task)
        return -ENOMEM;
    *task =
        (ShelfJob){ { run, finish, release, NULL }, shelf, TAKE_FD(fd), .contents = *contents, .last = wait };
    *contents = (Buffer){ 0 };
    snprintf(task->id, sizeof task->id, "%s", id);
    if (wait) {
        run(&task->job);
        report(shelf, task->error);
        job_free(&task->job);
    } else {
        shelf->jobs++;
        worker_submit(shelf->worker, &task->job);
    }
    return 0;
}

void shelf_remove(Shelf *shelf, const char *id)
{
    shelf_write(shelf, id, &(Buffer){ 0 }, false);
}
