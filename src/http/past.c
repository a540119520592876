#include "http/past.h"

#include <stdio.h>

#include "base/own-memory.h"
#include "http/past-query.h"
#include "model/process.h"
#include "render/subject.h"

/* For the latest polls to be saved. Then it answers without them. */
#define SAVE_PATIENCE_SECONDS 3

enum {
    /* A table of 10,000 processes, or the lives behind a comparison. */
    WORK_BYTES = 6 << 20
};

typedef struct PastTask {
    Task task;
    HistoryStore *store;
    uint64_t polls;
    double asked_time;
    PastQuestion question;
    char *texts[TEXT_COUNT + 2]; /* copies, since the request may end during the work */
    int folder_fd;
    bool has_failed; /* in the database */
    Error problem;
    Error error;
    Buffer body;
} PastTask;

static void release(Task *task)
{
    PastTask *past = (PastTask *)task;

    for (size_t i = 0; i < ARRAY_SIZE(past->texts); i++)
        free(past->texts[i]);
    closep(&past->folder_fd);
    buffer_done(&past->question.query.growing);
    buffer_done(&past->body);
}

static Outcome send_reply(Task *task, const Request *request)
{
    return reply_json(request->connection, &((PastTask *)task)->body);
}

static int make_body(Task *task)
{
    PastTask *past = (PastTask *)task;
    const HistoryQuery *query = &past->question.query;
    Json json = { .output = &past->body };
    Database database = { .error = 0 };

    database_open_for_reading(&database, past->folder_fd);
    json_open_object(&json, NULL);
    int r = past->question.answer(&database, query, &json, &past->error);
    render_withheld(&json, &query->viewer);
    json_string(&json, "problem", past->problem.message);
    json_close_object(&json);
    database_close(&database);
    if (past->body.failed)
        database_fail(&database, -ENOMEM, NULL);
    if (database.error == 0)
        return r;
    past->has_failed = true;
    past->error = database.cause;
    return database.error;
}

static void end(Task *task, UNUSED double now)
{
    PastTask *past = (PastTask *)task;

    closep(&past->folder_fd);
    own_memory_trim_soon(); /* the work takes memory for each life that it is about */
    if (task->result == -EBADMSG)
        history_store_note_damage(past->store, past->error.message);
    if (task->result == 0)
        task_end(task, past->body.length);
    else if (task->result == -ENOENT && !past->has_failed)
        task_fail(task, MHD_HTTP_NOT_FOUND, "%s%s%s", past->error.message,
                  past->problem.message[0] ? " " : "", past->problem.message);
    else
        task_fail(task, MHD_HTTP_SERVICE_UNAVAILABLE, "The history cannot be read: %s.%s%s",
                  past->has_failed ? past->error.message : strerror(-task->result),
                  past->problem.message[0] ? " " : "", past->problem.message);
}

static void read_file(Task *task, UNUSED double now)
{
    PastTask *past = (PastTask *)task;

    if ((past->folder_fd = history_store_lend_folder(past->store)) >= 0) {
        task_work(task, make_body, end);
        return;
    }
    task->result = past->folder_fd;
    past->has_failed = true;
    error_set(&past->error, 0, "the state folder cannot be opened: %s", strerror(-past->folder_fd));
    task->step = end;
}

static void await_save(Task *task, double now)
{
    PastTask *past = (PastTask *)task;
    bool is_saved = history_store_catch_up(past->store, past->polls);
    const char *problem = history_store_problem(past->store);

    past->asked_time = past->asked_time ?: now;
    if (!is_saved && now < past->asked_time + SAVE_PATIENCE_SECONDS)
        return;
    if (problem || !is_saved)
        error_set(&past->problem, 0, "The latest polls are missing, since they cannot be saved: %.300s.",
                  problem ?: "the disk is slow, or memory is short");
    task_await_room(task, WORK_BYTES, read_file);
}

static void add_growing(Buffer *names, char letter, const char *name)
{
    buffer_printf(names, "%c%s", letter, name);
    buffer_append(names, "", 1);
}

static void list_growing(const Model *model, Buffer *names)
{
    const Process *process;
    const Cgroup *cgroup;

    SUBJECT_FOREACH (process, model, SUBJECT_PROCESS)
        if (process->subject.growing && !process->subject.is_usual) {
            add_growing(names, 'g', process->group ? process->group->name : "");
            add_growing(names, 'u', process_unit(process));
        }
    SUBJECT_FOREACH (cgroup, model, SUBJECT_CGROUP)
        if (cgroup->subject.growing && !cgroup->subject.is_usual && !cgroup->subject.unlisted)
            add_growing(names, 'u', cgroup->placement->workload.unit);
}

static bool copy_texts(PastTask *past)
{
    HistoryQuery *query = &past->question.query;

    for (size_t i = 0; i < ARRAY_SIZE(past->texts); i++) {
        const char **text = i < TEXT_COUNT    ? &query->texts[i]
                            : i == TEXT_COUNT ? &query->search
                                              : &query->within;

        if (*text && !(*text = past->texts[i] = strdup(*text)))
            return false;
    }
    return !query->growing.failed;
}

static Outcome begin(const Model *model, HistoryStore *store, Tasks *tasks, Request *request)
{
    const char *problem = request_read_parameters(request);
    PastQuestion question;
    Error error;

    if (problem || past_parse(model, request, &question, &error) < 0)
        return reply_error(request->connection, MHD_HTTP_BAD_REQUEST, "%s", problem ?: error.message);
    if (model->settings->history.keep_seconds == 0)
        return reply_error(request->connection, MHD_HTTP_NOT_FOUND,
                           "This daemon keeps no history, since history.keep is 0.");

    PastTask *past = malloc(sizeof *past);
    if (!past)
        return MHD_NO;
    *past = (PastTask){ { await_save, send_reply, .release = release },
                        store,
                        model->health.polls,
                        .question = question,
                        .folder_fd = -1 };
    if (question.answer == answer_advice)
        list_growing(model, &past->question.query.growing);
    if (copy_texts(past))
        return tasks_start(tasks, request, &past->task);
    task_free(&past->task);
    return MHD_NO;
}

bool past_reply(const Model *model, HistoryStore *store, Tasks *tasks, Request *request, Outcome *ret)
{
    if (!past_is_asked(request))
        return false;
    *ret = begin(model, store, tasks, request);
    return true;
}
