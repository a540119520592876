#include "notify/notifier.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/file.h"
#include "base/log.h"
#include "base/worker.h"
#include "notify/queue.h"

#define FILE_NAME "notifications"
#define RETRY_SECONDS 30
#define EXIT_PATIENCE_SECONDS 5

enum {
    FILE_VERSION = 1,
    MAX_FILE_BYTES = 16 << 20,
};

struct Notifier {
    Model *model;
    sd_event *event;
    const Store *state;
    const IncidentStore *incidents;
    Topics topics;
    NoticeQueue *queues[MAX_RECEIVERS];
    size_t queue_count;
    Worker *worker;
    bool is_loaded;
    bool is_saving;
    double retry_time;
};

typedef struct SaveJob {
    Job job;
    Notifier *notifier; /* for finish() alone */
    int folder_fd;
    char *text;
    int result;
} SaveJob;

static ShortText identity_text(const NoticeQueue *queue)
{
    ShortText text;

    snprintf(text.text, sizeof text.text, "%016" PRIx64, queue->identity);
    return text;
}

static void tell_all(cJSON *notice, void *context)
{
    Notifier *notifier = context;

    notifier->model->health.bound_hits[BOUND_MEMORY] += !notice;
    for (size_t i = 0; notice && i < notifier->queue_count; i++)
        notice_queue_add(notifier->queues[i], notice);
    cJSON_Delete(notice);
}

Notifier *notifier_new(Model *model, sd_event *event, const Store *state, const IncidentStore *incidents)
{
    CLEANUP(freep) Notifier *notifier = malloc(sizeof *notifier);

    if (!notifier)
        return NULL;
    *notifier = (Notifier){
        model, event, state, incidents, { tell_all, notifier, .count = 0 }, .worker = worker_new()
    };
    return notifier->worker ? TAKE_POINTER(notifier) : NULL;
}

/* After a reload. Two receivers that are alike have one queue. */
static void match_queues(Notifier *notifier)
{
    const Receivers *receivers = &notifier->model->settings->notify;

    for (size_t i = notifier->queue_count; i-- > 0;) {
        NoticeQueue *queue = notifier->queues[i];

        if (notice_queue_find_receiver(queue) >= 0)
            continue;
        if (queue->notices->child)
            log_warning("a receiver has gone from the settings, so its %d messages are dropped",
                        cJSON_GetArraySize(queue->notices));
        notice_queue_free(queue);
        notifier->queues[i] = notifier->queues[--notifier->queue_count];
        notifier->topics.has_changed = true;
    }
    for (size_t i = 0; i < receivers->count; i++) {
        uint64_t identity = receiver_identity(&receivers->items[i]);
        bool is_known = false;

        for (size_t place = 0; place < notifier->queue_count; place++)
            is_known |= notifier->queues[place]->identity == identity;

        NoticeQueue *queue =
            is_known ? NULL : notice_queue_new(notifier->model, notifier->event, &notifier->topics, identity);
        if (queue)
            notifier->queues[notifier->queue_count++] = queue;
    }
}

static void restore(Notifier *notifier, const cJSON *document)
{
    const cJSON *notice;

    topics_restore(&notifier->topics, member(document, "topics"), notifier->model->time);
    for (size_t i = 0; i < notifier->queue_count; i++)
        cJSON_ArrayForEach (notice,
                            member(member(document, "queues"), identity_text(notifier->queues[i]).text))
            if (cJSON_IsObject(notice))
                notice_queue_add(notifier->queues[i], notice);
}

static void report(Notifier *notifier, int error)
{
    Health *health = &notifier->model->health;

    if (error < 0 && !health->save_failing[SAVED_NOTIFICATIONS])
        log_warning("cannot keep %s/" FILE_NAME ": %s; a restart would lose the messages that wait",
                    store_path(notifier->state), strerror(-error));
    health->save_failing[SAVED_NOTIFICATIONS] = error < 0;
    notifier->retry_time = error < 0 ? notifier->model->time + RETRY_SECONDS : 0;
    notifier->topics.has_changed |= error < 0;
}

/* A file that has not been loaded is never replaced. */
static int load(Notifier *notifier, int folder_fd)
{
    CLEANUP(buffer_done) Buffer text = { 0 };
    CLEANUP(closep) int fd = openat(folder_fd, FILE_NAME, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    int r = fd < 0 ? -errno : file_read_all(fd, MAX_FILE_BYTES, &text);

    if (r < 0 && r != -EFBIG)
        return r == -ENOENT ? 0 : r;

    errno = 0;
    CLEANUP(cJSON_Deletep) cJSON *document = r < 0 ? NULL : cJSON_Parse(buffer_text(&text));
    const char *aside =
        member_number(document, "version") > FILE_VERSION ? FILE_NAME ".newer" : FILE_NAME ".damaged";
    if (!document && errno == ENOMEM)
        return -ENOMEM;
    if (member_number(document, "version") == FILE_VERSION)
        restore(notifier, document);
    else if (renameat(folder_fd, FILE_NAME, folder_fd, aside) == 0)
        log_warning("%s/" FILE_NAME " cannot be read, and was set aside as %s", store_path(notifier->state),
                    aside);
    else
        return -errno;
    return 0;
}

static char *encode(const Notifier *notifier)
{
    CLEANUP(cJSON_Deletep) cJSON *document = cJSON_CreateObject(), *topics = topics_save(&notifier->topics);
    bool is_whole = cJSON_AddNumberToObject(document, "version", FILE_VERSION) &&
                    cJSON_AddItemReferenceToObject(document, "topics", topics);
    cJSON *queues = cJSON_AddObjectToObject(document, "queues");

    for (size_t i = 0; i < notifier->queue_count; i++)
        is_whole = is_whole && cJSON_AddItemReferenceToObject(queues, identity_text(notifier->queues[i]).text,
                                                              notifier->queues[i]->notices);
    return is_whole && queues ? cJSON_PrintUnformatted(document) : NULL;
}

static void write_file(Job *job)
{
    SaveJob *save = (SaveJob *)job;

    save->result = file_replace(save->folder_fd, FILE_NAME, save->text, strlen(save->text));
}

static void finish(Job *job)
{
    SaveJob *save = (SaveJob *)job;

    save->notifier->is_saving = false;
    report(save->notifier, save->result);
}

static void release(Job *job)
{
    closep(&((SaveJob *)job)->folder_fd);
    free(((SaveJob *)job)->text);
}

static void save_if_changed(Notifier *notifier)
{
    const Folder *folder = store_folder(notifier->state);

    for (size_t i = 0; i < notifier->queue_count; i++) {
        notifier->topics.has_changed |= notifier->queues[i]->has_changed;
        notifier->queues[i]->has_changed = false;
    }
    if (!notifier->topics.has_changed || !notifier->is_loaded || notifier->is_saving ||
        !folder_is_open(folder))
        return;

    SaveJob *save = malloc(sizeof *save);
    if (!save)
        return;
    *save = (SaveJob){ { write_file, finish, release, NULL },
                       notifier,
                       fcntl(folder->fd, F_DUPFD_CLOEXEC, 0),
                       .text = encode(notifier) };
    if (save->folder_fd < 0 || !save->text) {
        job_free(&save->job);
        return;
    }
    notifier->topics.has_changed = false;
    notifier->is_saving = true;
    worker_submit(notifier->worker, &save->job);
}

/* Returns whether there are receivers. */
static bool prepare(Notifier *notifier)
{
    const Folder *folder = store_folder(notifier->state);

    match_queues(notifier);
    if (notifier->queue_count > 0 && !notifier->is_loaded && folder_is_open(folder) &&
        notifier->model->time >= notifier->retry_time) {
        int r = load(notifier, folder->fd);

        notifier->is_loaded = r == 0;
        report(notifier, r);
    }
    return notifier->queue_count > 0;
}

void notifier_end_poll(Notifier *notifier)
{
    Health *health = &notifier->model->health;

    if (notifier->is_saving)
        worker_collect(notifier->worker);
    if (prepare(notifier))
        topics_review(&notifier->topics, notifier->model);
    else
        topics_done(&notifier->topics);
    if (notifier->model->time >= notifier->retry_time)
        save_if_changed(notifier);
    health->waiting_notifications = 0;
    for (size_t i = 0; i < notifier->queue_count; i++) {
        notice_queue_advance(notifier->queues[i]);
        health->waiting_notifications += (unsigned)cJSON_GetArraySize(notifier->queues[i]->notices);
    }
}

void notifier_on_event(const Event *event, void *context)
{
    Notifier *notifier = context;
    const Incident *incident =
        event->kind == EVENT_INCIDENT ? incident_store_find(notifier->incidents, event->text) : NULL;

    if (incident && prepare(notifier))
        topics_note_incident(&notifier->topics, notifier->model, incident, event->count);
    if (event->kind == EVENT_ALERT_EXPLAINED)
        topics_note_ending(&notifier->topics, event->serial, event->text);
}

void notifier_free(Notifier *notifier)
{
    if (!notifier)
        return;
    worker_collect_all(notifier->worker, EXIT_PATIENCE_SECONDS);
    save_if_changed(notifier);
    worker_collect_all(notifier->worker, EXIT_PATIENCE_SECONDS);
    worker_free(notifier->worker);
    while (notifier->queue_count > 0)
        notice_queue_free(notifier->queues[--notifier->queue_count]);
    topics_done(&notifier->topics);
    free(notifier);
}
