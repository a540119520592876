#include "history/store.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/log.h"
#include "base/worker.h"
#include "history/recording.h"
#include "history/writer.h"
#include "model/precedents.h"

/* A save that takes longer is reported. */
#define SLOW_SECONDS 30
#define EXIT_PATIENCE_SECONDS 5

enum {
    /* Some hours of a host with 1,000 processes. */
    MAX_WAITING_BYTES = 4 << 20
};

struct HistoryStore {
    Model *model;
    const Store *state;
    Recording recording;
    Worker *worker;
    HistoryWriter *writer; /* NULL while a job has it, or there is no folder */
    unsigned folder_generation;
    bool is_saving;
    bool has_failed; /* so the next try waits for the next batch */
    double save_time;
    uint64_t tried_polls;
    Error damage;  /* that a reader has found; may be empty */
    Error problem; /* empty while all is well */
};

typedef struct SaveJob {
    Job job;
    HistoryStore *store; /* for finish() alone */
    HistoryWriter *writer;
    HistorySettings settings;
    uint64_t polls;
    Batch *batches;
    Batch *unwritten; /* the rest of those */
    int result;
    Error error;
    const char *aside; /* the suffix that the file has got, or NULL */
    Error damage;
} SaveJob;

HistoryStore *history_store_new(Model *model, const Store *state)
{
    HistoryStore *store = calloc(1, sizeof *store);
    const char *boot_id = store_boot_id(state);

    if (!store || !(store->worker = worker_new())) {
        free(store);
        return NULL;
    }
    store->model = model;
    store->state = state;
    store->recording =
        (Recording){ model, .boot_key = boot_id[0] ? hash_stable(boot_id, 0) : hash_bytes("", 0) };
    return store;
}

static void report(HistoryStore *store, const char *cause)
{
    store->model->health.save_failing[SAVED_HISTORY] = cause;
    if (streq(store->problem.message, cause ?: ""))
        return;
    /* The state has said what is wrong with the folder. */
    if (!cause)
        log_info("saved the history in %s again", store_path(store->state));
    else if (!store->model->health.save_failing[SAVED_STATE])
        log_warning("cannot save the history in %s: %s", store_path(store->state), cause);
    error_set(&store->problem, 0, "%s", cause ?: "");
}

static void set_aside(SaveJob *save, const char *suffix)
{
    int r = history_set_aside(save->writer, suffix);

    save->aside = r == 0 ? suffix : NULL;
    save->result =
        r == 0 ? 0 : error_set(&save->error, r, "the old file cannot be set aside: %s", strerror(-r));
}

static void write_batches(Job *job)
{
    SaveJob *save = (SaveJob *)job;

    if (save->damage.message[0])
        set_aside(save, "damaged");
    while (save->unwritten && save->result == 0) {
        save->result = history_write(save->writer, save->unwritten, &save->settings, &save->error);
        if (save->result == 0) {
            save->unwritten = save->unwritten->next;
        } else if ((save->result == -EBADMSG || save->result == -EPROTONOSUPPORT) && !save->aside) {
            save->damage = save->error;
            set_aside(save, save->result == -EBADMSG ? "damaged" : "newer");
        }
    }
}

static void pass_on_precedents(Model *model, const Batch *batch)
{
    for (size_t i = 0; i < batch->description_count; i++) {
        const Description *description = &batch->descriptions[i];
        Process *process =
            description->wants_precedent ? hashmap_get(&model->by_serial, description->serial) : NULL;

        if (process)
            process_set_precedent(process, description->precedent);
    }
}

static void finish(Job *job)
{
    SaveJob *save = (SaveJob *)job;
    HistoryStore *store = save->store;
    Batch **link = &save->batches;

    for (; *link != save->unwritten; link = &(*link)->next)
        pass_on_precedents(store->model, *link);
    *link = NULL;
    for (link = &save->unwritten; *link;)
        link = &(*link)->next;
    *link = store->recording.sealed;
    store->recording.sealed = save->unwritten;

    store->writer = TAKE_POINTER(save->writer);
    store->is_saving = false;
    store->has_failed = save->result < 0 && save->result != -ESTALE;
    if (!error_is_shortage(save->result))
        store->tried_polls = save->polls;
    if (save->aside)
        log_warning("%s/" HISTORY_FILE " was set aside as " HISTORY_FILE
                    ".%s, and the history begins anew: %s",
                    store_path(store->state), save->aside, save->damage.message);
    else if (save->result == -ESTALE && store->folder_generation == 1)
        log_warning("%s/" HISTORY_FILE " has been removed, so the history begins anew",
                    store_path(store->state));
    if (save->result == -ESTALE)
        recording_stop(&store->recording);
    else if (error_is_shortage(save->result))
        store->model->health.bound_hits[save->result == -ENOMEM ? BOUND_MEMORY : BOUND_DESCRIPTORS]++;
    else
        report(store, save->result < 0 ? save->error.message : NULL);
}

static void release(Job *job)
{
    history_writer_free(((SaveJob *)job)->writer);
    batches_free(((SaveJob *)job)->batches);
}

int history_store_lend_folder(const HistoryStore *store)
{
    const Folder *folder = store_folder(store->state);
    int fd = folder_is_open(folder) ? openat(folder->fd, ".", O_PATH | O_CLOEXEC) : -1;

    return fd >= 0 ? fd : folder_is_open(folder) ? -errno : -ENOENT;
}

static int ensure_writer(HistoryStore *store)
{
    const Folder *folder = store_folder(store->state);

    if (store->writer && (!folder_is_open(folder) || folder->generation != store->folder_generation))
        history_writer_free(TAKE_POINTER(store->writer));
    if (store->writer)
        return 0;

    int fd = history_store_lend_folder(store);
    store->folder_generation = folder->generation;
    return fd < 0 ? fd : (store->writer = history_writer_new(fd)) ? 0 : -ENOMEM;
}

static void start_save(HistoryStore *store)
{
    if (store->is_saving || !store->recording.sealed)
        return;

    int r = ensure_writer(store);
    SaveJob *save = r == 0 ? malloc(sizeof *save) : NULL;
    if (!save) {
        store->has_failed = true;
        store->tried_polls = store->recording.sealed_polls;
        if (r < 0 && !error_is_shortage(r))
            report(store, "the folder cannot be opened");
        return;
    }

    Batch *batches = TAKE_POINTER(store->recording.sealed);
    *save = (SaveJob){ { write_batches, finish, release, NULL },
                       store,
                       TAKE_POINTER(store->writer),
                       store->model->settings->history,
                       store->recording.sealed_polls,
                       batches,
                       batches,
                       .damage = store->damage };
    store->damage.message[0] = '\0';
    store->is_saving = true;
    store->save_time = store->model->time;
    worker_submit(store->worker, &save->job);
}

static bool is_on(const HistoryStore *store)
{
    return store->model->settings->history.keep_seconds > 0;
}

void history_store_begin_poll(HistoryStore *store, double time, double boot_unix_time)
{
    if (!is_on(store))
        return;

    double step = recording_begin_poll(&store->recording, time, boot_unix_time);
    if (step != 0)
        log_write(LOG_NOTICE, "the clock was set %s by %s; the history keeps the times that it had",
                  step > 0 ? "forward" : "back", format_duration(round(fabs(step))).text);
}

static void add_absent(SubjectKind kind, const char *name, const History *history, void *recording)
{
    recording_add_past_of_absent(recording, kind, name, history);
}

static void carry_over_state(HistoryStore *store)
{
    const Folder *folder = store_folder(store->state);
    const Subject *subject;

    if (folder_is_open(folder) && faccessat(folder->fd, HISTORY_FILE, F_OK, 0) == 0)
        return;
    for (SubjectKind kind = 0; kind < SUBJECT_KIND_COUNT; kind++)
        SUBJECT_FOREACH (subject, store->model, kind)
            recording_add_past(&store->recording, subject);
    store_visit_absent(store->state, add_absent, &store->recording);
}

void history_store_end_poll(HistoryStore *store)
{
    Recording *recording = &store->recording;
    Model *model = store->model;

    if (store->is_saving)
        worker_collect(store->worker);
    if (!is_on(store)) {
        recording_stop(recording);
        model->health.save_failing[SAVED_HISTORY] = false;
        return;
    }
    if (store->is_saving && model->time - store->save_time > SLOW_SECONDS)
        report(store, "the disk does not answer");
    if (model->health.polls == 1)
        carry_over_state(store);

    bool is_due = recording_is_due(recording);
    if (is_due)
        recording_seal(recording);
    if (is_due && recording->sealed && recording->sealed->next &&
        batches_bytes(recording->sealed->next) > MAX_WAITING_BYTES) {
        model->health.bound_hits[BOUND_HISTORY]++;
        recording_stop(recording);
    }
    if (is_due || !store->has_failed)
        start_save(store);
}

void history_store_on_event(const Event *event, void *context)
{
    recording_on_event(event, &((HistoryStore *)context)->recording);
}

bool history_store_catch_up(HistoryStore *store, uint64_t polls)
{
    if (store->is_saving)
        worker_collect(store->worker);
    if (store->tried_polls >= polls || !is_on(store))
        return true;
    if (!store->is_saving) {
        recording_seal(&store->recording);
        start_save(store);
    }
    return !store->is_saving;
}

const char *history_store_problem(const HistoryStore *store)
{
    return store->problem.message[0] ? store->problem.message : NULL;
}

void history_store_note_damage(HistoryStore *store, const char *cause)
{
    error_set(&store->damage, 0, "%s", cause);
}

static void close_file(Job *job)
{
    history_writer_free(TAKE_POINTER(((SaveJob *)job)->writer));
}

static void do_nothing(UNUSED Job *job)
{
}

void history_store_free(HistoryStore *store)
{
    if (!store)
        return;
    worker_collect_all(store->worker, EXIT_PATIENCE_SECONDS);
    if (!store->is_saving) {
        recording_seal(&store->recording);
        start_save(store);
        worker_collect_all(store->worker, EXIT_PATIENCE_SECONDS);
    }
    if (store->is_saving)
        report(store, "the disk does not answer");

    /* Closing waits for the disk too. */
    SaveJob *closing = store->writer ? malloc(sizeof *closing) : NULL;
    if (closing) {
        *closing =
            (SaveJob){ { close_file, do_nothing, release, NULL }, .writer = TAKE_POINTER(store->writer) };
        worker_submit(store->worker, &closing->job);
        worker_collect_all(store->worker, EXIT_PATIENCE_SECONDS);
    }
    history_writer_free(store->writer);
    worker_free(store->worker);
    recording_stop(&store->recording);
    free(store);
}
