#include "incident/files.h"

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

static FileName file_name(const char *id)
{
    FileName name;

    snprintf(name.text, sizeof name.text, "%s" SUFFIX, id);
    return name;
}

int shelf_init(Shelf *shelf, const Store *store, const ShelfEvents *events)
{
    *shelf = (Shelf){ store, *events, FOLDER_CLOSED, .worker = worker_new() };
    return shelf->worker ? 0 : -ENOMEM;
}

void shelf_done(Shelf *shelf)
{
    worker_free(shelf->worker);
    folder_close(&shelf->folder);
    buffer_done(&shelf->unreadable);
}

void shelf_report(Shelf *shelf, int error)
{
    if (error < 0 && error != shelf->last_error)
        log_warning("cannot save an incident in %s/" FOLDER_NAME ", so it is kept in memory for now: %s",
                    store_path(shelf->store), strerror(-error));
    shelf->last_error = error;
}

bool shelf_error_may_pass(int error)
{
    return error < 0 && error != -ENOENT && error != -EBADMSG && error != -EPROTONOSUPPORT && error != -EFBIG;
}

int shelf_read(int folder_fd, const char *id, Incident **ret, Buffer *ret_body, Error *error)
{
    CLEANUP(buffer_done) Buffer text = { 0 };
    /* Non-blocking, lest it be a FIFO. */
    CLEANUP(closep)
    int fd = openat(folder_fd, file_name(id).text, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
    struct stat status = { 0 };
    int r = fd < 0 || fstat(fd, &status) < 0 ? -errno : 0;

    if (r == -ELOOP || (r == 0 && !S_ISREG(status.st_mode)))
        return error_set(error, -EBADMSG, "it is not a regular file");
    if (r < 0 || (r = file_read_all(fd, INCIDENT_MAX_BYTES, &text)) < 0)
        return error_set(error, r, "%s", r == -EFBIG ? "it is larger than 8 MiB" : strerror(-r));
    return incident_parse(id, buffer_text(&text), text.length, ret, ret_body, error);
}

static int load_incident(Shelf *shelf, const char *id, Error *error)
{
    Incident *incident = NULL;
    int r = shelf_read(shelf->folder.fd, id, &incident, NULL, error);

    return r < 0 ? r : shelf->events.loaded(incident, shelf->events.context);
}

static int load_file(const struct dirent64 *entry, void *context)
{
    Shelf *shelf = context;
    const char *suffix = strchr(entry->d_name, '.');
    char id[INCIDENT_ID_SIZE + 1];
    Error error = { "its name is no incident's" };

    if (suffix && streq(suffix, SUFFIX ".new"))
        (void)unlinkat(shelf->folder.fd, entry->d_name, 0); /* left by a crash */
    if (!suffix || !streq(suffix, SUFFIX))
        return 0;
    snprintf(id, sizeof id, "%.*s", (int)(suffix - entry->d_name), entry->d_name);
    int r = incident_id_is_valid(id) ? load_incident(shelf, id, &error) : -EBADMSG;
    if (r == 0 || error_is_shortage(r))
        return r;
    log_warning("skipped %s/" FOLDER_NAME "/%s: %s%s", store_path(shelf->store), entry->d_name, error.message,
                shelf_error_may_pass(r) ? "; it is loaded once it can be read" : "");
    if (shelf_error_may_pass(r))
        buffer_append(&shelf->unreadable, id, strlen(id) + 1);
    return shelf->unreadable.failed ? -ENOMEM : 0;
}

static bool load_unreadable(Shelf *shelf)
{
    Buffer *ids = &shelf->unreadable;
    size_t kept = 0;
    bool any = false;

    for (size_t offset = 0, size; offset < ids->length; offset += size) {
        const char *id = ids->data + offset;
        Error error;
        int r = load_incident(shelf, id, &error);

        size = strlen(id) + 1;
        any |= r == 0;
        if (shelf_error_may_pass(r)) {
            memmove(ids->data + kept, id, size);
            kept += size;
        } else if (r < 0) {
            log_warning("skipped %s/" FOLDER_NAME "/%s" SUFFIX ": %s", store_path(shelf->store), id,
                        error.message);
        }
    }
    ids->length = kept;
    return any;
}

static void report_folder(Shelf *shelf, int error)
{
    if (error < 0 && error != shelf->last_error)
        log_warning("cannot open %s/" FOLDER_NAME ", so incidents are kept in memory for now: %s",
                    store_path(shelf->store), strerror(-error));
    shelf->last_error = error;
}

static bool open_folder(Shelf *shelf, const Folder *state)
{
    int made = mkdirat(state->fd, FOLDER_NAME, 0700) < 0 ? -errno : 0;

    if (made == 0)
        (void)fsync(state->fd);
    int r = folder_open(&shelf->folder, state->fd, FOLDER_NAME);
    report_folder(shelf, r == -ENOENT && made < 0 && made != -EEXIST ? made : r);
    shelf->state_generation = state->generation;
    shelf->loaded = false;
    return r == 0;
}

bool shelf_tend(Shelf *shelf)
{
    const Folder *state = store_folder(shelf->store);

    if (shelf->jobs > 0)
        worker_collect(shelf->worker);
    if (shelf_is_open(shelf) && shelf->jobs == 0 &&
        (shelf->lost || !folder_is_open(state) || state->generation != shelf->state_generation)) {
        folder_close(&shelf->folder);
        shelf->lost = false;
        shelf->events.lost(shelf->events.context);
    }
    if ((!shelf_is_open(shelf) && (!folder_is_open(state) || !open_folder(shelf, state))) || shelf->loaded)
        return false;
    buffer_done(&shelf->unreadable);
    shelf->loaded = !error_is_shortage(directory_list(shelf->folder.fd, load_file, shelf));
    malloc_trim(0); /* a parsed file takes several times its size */
    return true;
}

bool shelf_repair(Shelf *shelf)
{
    shelf->lost |= folder_is_lost(&shelf->folder);
    return shelf_tend(shelf) || (shelf_is_open(shelf) && load_unreadable(shelf));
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
    if (task->error == -ENOENT)
        shelf->lost = true;
    else
        shelf_report(shelf, task->error);
    shelf->events.saved(task->id, task->error, shelf->events.context);
}

static void release(Job *job)
{
    closep(&((ShelfJob *)job)->fd);
    buffer_done(&((ShelfJob *)job)->contents);
}

int shelf_write(Shelf *shelf, const char *id, Buffer *contents, bool wait)
{
    CLEANUP(closep) int fd = fcntl(shelf->folder.fd, F_DUPFD_CLOEXEC, 0);

    if (fd < 0)
        return -errno;
    ShelfJob *task = contents->failed ? NULL : malloc(sizeof *task);
    if (!task)
        return -ENOMEM;
    *task =
        (ShelfJob){ { run, finish, release, NULL }, shelf, TAKE_FD(fd), .contents = *contents, .last = wait };
    *contents = (Buffer){ 0 };
    snprintf(task->id, sizeof task->id, "%s", id);
    if (!wait) {
        shelf->jobs++;
        worker_submit(shelf->worker, &task->job);
        return 0;
    }
    run(&task->job);
    int r = task->error;
    job_free(&task->job);
    return r;
}

void shelf_remove(Shelf *shelf, const char *id)
{
    shelf_write(shelf, id, &(Buffer){ 0 }, false);
}
