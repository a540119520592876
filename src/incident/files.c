#include "incident/files.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"
#include "base/own-memory.h"

#define FOLDER_NAME "incidents"
#define SUFFIX ".json"

typedef struct FileName {
    char text[INCIDENT_ID_SIZE + sizeof SUFFIX];
} FileName;

typedef struct FileJob {
    Job job;
    IncidentFiles *files; /* for finish() alone */
    int fd;
    char id[INCIDENT_ID_SIZE];
    Buffer contents; /* none to remove the file */
    bool last;       /* made at exit */
    int error;
} FileJob;

static FileName file_name(const char *id)
{
    FileName name;

    snprintf(name.text, sizeof name.text, "%s" SUFFIX, id);
    return name;
}

int incident_files_init(IncidentFiles *files, const Store *store, const FileEvents *events)
{
    *files = (IncidentFiles){ store, *events, FOLDER_CLOSED, .worker = worker_new() };
    return files->worker ? 0 : -ENOMEM;
}

void incident_files_done(IncidentFiles *files)
{
    worker_free(files->worker);
    folder_close(&files->folder);
    buffer_done(&files->unreadable);
}

void incident_files_report(IncidentFiles *files, int error)
{
    if (error < 0 && error != files->last_error)
        log_warning("cannot save an incident in %s/" FOLDER_NAME ", so it is kept in memory for now: %s",
                    store_path(files->store), strerror(-error));
    files->last_error = error;
}

bool incident_files_error_may_pass(int error)
{
    return error < 0 && error != -ENOENT && error != -EBADMSG && error != -EPROTONOSUPPORT && error != -EFBIG;
}

int incident_files_read(int folder_fd, const char *id, bool with_evidence, Incident **ret, Error *error)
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
    return incident_parse(id, buffer_text(&text), text.length, with_evidence, ret, error);
}

static int load_incident(IncidentFiles *files, const char *id, Error *error)
{
    Incident *incident = NULL;
    int r = incident_files_read(files->folder.fd, id, false, &incident, error);

    return r < 0 ? r : files->events.loaded(incident, files->events.context);
}

static int load_file(const struct dirent64 *entry, void *context)
{
    IncidentFiles *files = context;
    const char *suffix = strchr(entry->d_name, '.');
    char id[INCIDENT_ID_SIZE + 1];
    Error error = { "its name is no incident's" };

    if (suffix && streq(suffix, SUFFIX ".new"))
        (void)unlinkat(files->folder.fd, entry->d_name, 0); /* left by a crash */
    if (!suffix || !streq(suffix, SUFFIX))
        return 0;
    snprintf(id, sizeof id, "%.*s", (int)(suffix - entry->d_name), entry->d_name);
    int r = incident_id_is_valid(id) ? load_incident(files, id, &error) : -EBADMSG;
    if (r == 0 || error_is_shortage(r))
        return r;
    log_warning("skipped %s/" FOLDER_NAME "/%s: %s%s", store_path(files->store), entry->d_name, error.message,
                incident_files_error_may_pass(r) ? "; it is loaded once it can be read" : "");
    if (incident_files_error_may_pass(r))
        buffer_append(&files->unreadable, id, strlen(id) + 1);
    return files->unreadable.failed ? -ENOMEM : 0;
}

static bool load_unreadable(IncidentFiles *files)
{
    Buffer *ids = &files->unreadable;
    size_t kept = 0;
    bool any = false;

    for (size_t offset = 0, size; offset < ids->length; offset += size) {
        const char *id = ids->data + offset;
        Error error;
        int r = load_incident(files, id, &error);

        size = strlen(id) + 1;
        any |= r == 0;
        if (incident_files_error_may_pass(r)) {
            memmove(ids->data + kept, id, size);
            kept += size;
        } else if (r < 0) {
            log_warning("skipped %s/" FOLDER_NAME "/%s" SUFFIX ": %s", store_path(files->store), id,
                        error.message);
        }
    }
    ids->length = kept;
    return any;
}

static void report_folder(IncidentFiles *files, int error)
{
    if (error < 0 && error != files->last_error)
        log_warning("cannot open %s/" FOLDER_NAME ", so incidents are kept in memory for now: %s",
                    store_path(files->store), strerror(-error));
    files->last_error = error;
}

static bool open_folder(IncidentFiles *files, const Folder *state)
{
    int made = mkdirat(state->fd, FOLDER_NAME, 0700) < 0 ? -errno : 0;

    if (made == 0)
        (void)fsync(state->fd);
    int r = folder_open(&files->folder, state->fd, FOLDER_NAME);
    report_folder(files, r == -ENOENT && made < 0 && made != -EEXIST ? made : r);
    files->state_generation = state->generation;
    files->loaded = false;
    return r == 0;
}

bool incident_files_update(IncidentFiles *files)
{
    const Folder *state = store_folder(files->store);

    if (files->jobs > 0)
        worker_collect(files->worker);
    if (incident_files_is_open(files) && files->jobs == 0 &&
        (files->lost || !folder_is_open(state) || state->generation != files->state_generation)) {
        folder_close(&files->folder);
        files->lost = false;
        files->events.lost(files->events.context);
    }
    if ((!incident_files_is_open(files) && (!folder_is_open(state) || !open_folder(files, state))) ||
        files->loaded)
        return false;
    buffer_done(&files->unreadable);
    files->loaded = !error_is_shortage(directory_list(files->folder.fd, load_file, files));
    own_memory_trim(); /* a parsed file takes several times its size */
    return true;
}

bool incident_files_repair(IncidentFiles *files)
{
    files->lost |= folder_is_lost(&files->folder);
    return incident_files_update(files) || (incident_files_is_open(files) && load_unreadable(files));
}

/* A save at exit may meet an earlier one that is still under way, and must win. */
static void run(Job *job)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static bool exiting;
    FileJob *task = (FileJob *)job;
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
    FileJob *task = (FileJob *)job;
    IncidentFiles *files = task->files;

    files->jobs--;
    if (!task->contents.data)
        return;
    if (task->error == -ENOENT)
        files->lost = true;
    else
        incident_files_report(files, task->error);
    files->events.saved(task->id, task->error, files->events.context);
}

static void release(Job *job)
{
    closep(&((FileJob *)job)->fd);
    buffer_done(&((FileJob *)job)->contents);
}

int incident_files_write(IncidentFiles *files, const char *id, Buffer *contents, bool wait)
{
    CLEANUP(closep) int fd = fcntl(files->folder.fd, F_DUPFD_CLOEXEC, 0);

    if (fd < 0)
        return -errno;
    FileJob *task = contents->failed ? NULL : malloc(sizeof *task);
    if (!task)
        return -ENOMEM;
    *task =
        (FileJob){ { run, finish, release, NULL }, files, TAKE_FD(fd), .contents = *contents, .last = wait };
    *contents = (Buffer){ 0 };
    snprintf(task->id, sizeof task->id, "%s", id);
    if (!wait) {
        files->jobs++;
        worker_submit(files->worker, &task->job);
        return 0;
    }
    run(&task->job);
    int r = task->error;
    job_free(&task->job);
    return r;
}

int incident_files_remove(IncidentFiles *files, const char *id)
{
    return incident_files_write(files, id, &(Buffer){ 0 }, false);
}
