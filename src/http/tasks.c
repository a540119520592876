#include "http/tasks.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"

typedef struct TaskJob {
    Job job;
    Task *task;
    int result;
} TaskJob;

void task_free(Task *task)
{
    task->release(task);
    free(task);
}

void task_await_room(Task *task, size_t bytes, TaskStep *next)
{
    task->wanted_bytes = bytes;
    task->step = next;
}

void task_end(Task *task, size_t bytes)
{
    charge_set(&task->client->charge, USE_PROFILE, bytes);
    task->wanted_bytes = 0;
    task->step = NULL;
}

void task_fail(Task *task, unsigned status, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(task->error.message, sizeof task->error.message, format, arguments);
    va_end(arguments);
    task->status = status;
    task_end(task, 0);
}

static void run(Job *job)
{
    Task *task = ((TaskJob *)job)->task;

    ((TaskJob *)job)->result = task->work(task);
}

static void finish(Job *job)
{
    Task *task = ((TaskJob *)job)->task;

    task->result = ((TaskJob *)job)->result;
    task->work = NULL;
    if (!task->client)
        task_free(task);
}

void task_work(Task *task, TaskWork *work, TaskStep *next)
{
    TaskJob *job = malloc(sizeof *job);

    task->step = next;
    task->result = -ENOMEM;
    if (!job)
        return;
    *job = (TaskJob){ { run, .finish = finish }, .task = task };
    task->work = work;
    worker_submit(task->tasks->worker, &job->job);
}

static void take_steps(Task *task, double now)
{
    for (TaskStep *taken = NULL;
         task->step && task->step != taken && !task->work && task->wanted_bytes == 0;) {
        taken = task->step;
        taken(task, now);
    }
}

static size_t count_tasks_of(const Tasks *tasks, uid_t uid)
{
    size_t count = 0;

    for (size_t i = 0; i < tasks->count; i++)
        count += tasks->items[i]->uid == uid;
    return count;
}

/* Users with fewer tasks come first, so that one's queue does not stand in the way of another's only request.
 */
static void grant_room(Tasks *tasks, double now)
{
    size_t ranks[MAX_TASKS];
    bool blocked = false;

    for (size_t i = 0; i < tasks->count; i++)
        ranks[i] = tasks->items[i]->wanted_bytes > 0 ? count_tasks_of(tasks, tasks->items[i]->uid) : 0;
    for (size_t rank = 1; rank <= MAX_TASKS_PER_USER && !blocked; rank++)
        for (size_t i = 0; i < tasks->count; i++) {
            Task *task = tasks->items[i];

            if (ranks[i] != rank)
                continue;
            if (!charge_try(&task->client->charge, USE_PROFILE, task->wanted_bytes)) {
                blocked = true;
                continue;
            }
            task->wanted_bytes = 0;
            take_steps(task, now);
        }
}

static void advance(Tasks *tasks, double now)
{
    for (size_t i = 0; i < tasks->count; i++)
        take_steps(tasks->items[i], now);
    grant_room(tasks, now);
    for (size_t i = 0; i < tasks->count; i++) {
        Task *task = tasks->items[i];

        if (task->wanted_bytes == 0 || now < task->deadline)
            continue;
        tasks->budget->health->bound_hits[BOUND_REPLIES]++;
        task_fail(task, MHD_HTTP_SERVICE_UNAVAILABLE, NO_ROOM_SENTENCE);
    }
}

static Outcome answer(Task *task, const Request *request)
{
    if (task->step)
        return reply_error(request->connection, MHD_HTTP_SERVICE_UNAVAILABLE, "The daemon is stopping.");
    if (task->status == MHD_HTTP_SERVICE_UNAVAILABLE)
        return reply_busy(request->connection, task->status, task->error.message);
    return task->status != 0 ? reply_error(request->connection, task->status, "%s", task->error.message)
                             : task->reply(task, request);
}

static Outcome refuse(Tasks *tasks, const Request *request, bool own_fault)
{
    tasks->budget->health->bound_hits[BOUND_REPLIES]++;
    budget_note_shortage(tasks->budget);
    return own_fault ? reply_busy(request->connection, MHD_HTTP_TOO_MANY_REQUESTS,
                                  "You have too many profiles and incidents under way; let some end first.")
                     : reply_busy(request->connection, MHD_HTTP_SERVICE_UNAVAILABLE,
                                  "Too many profiles and incidents are under way; try again.");
}

Outcome tasks_start(Tasks *tasks, const Request *request, Task *task)
{
    double now = clock_since_boot();
    size_t own = count_tasks_of(tasks, request->viewer.uid);

    if (own == MAX_TASKS_PER_USER || tasks->count == MAX_TASKS || request_has_body(request)) {
        task_free(task);
        /* A body would bring further calls while the request is suspended. */
        return request_has_body(request)
                   ? reply_error(request->connection, MHD_HTTP_BAD_REQUEST, "This route takes no body.")
                   : refuse(tasks, request, own == MAX_TASKS_PER_USER);
    }

    task->tasks = tasks;
    task->client = request->client;
    task->uid = request->viewer.uid;
    task->deadline = now + TASK_PATIENCE_SECONDS;
    tasks->items[tasks->count++] = task;
    advance(tasks, now);
    if (!task->step)
        return answer(task, request);
    task->suspended = true;
    MHD_suspend_connection(request->connection);
    return MHD_YES;
}

static size_t index_of(const Tasks *tasks, const Client *client)
{
    size_t i = 0;

    while (i < tasks->count && tasks->items[i]->client != client)
        i++;
    return i;
}

bool tasks_reply(Tasks *tasks, const Request *request, Outcome *ret)
{
    size_t index = index_of(tasks, request->client);

    if (index < tasks->count)
        *ret = answer(tasks->items[index], request);
    return index < tasks->count;
}

bool tasks_resume(Tasks *tasks, double now)
{
    bool resumed = false;

    worker_collect(tasks->worker);
    if (!isinf(now))
        advance(tasks, now);
    for (size_t i = 0; i < tasks->count; i++) {
        Task *task = tasks->items[i];

        if (!task->suspended || (task->step && !isinf(now)))
            continue;
        task->suspended = false;
        MHD_resume_connection(task->client->connection);
        resumed = true;
    }
    return resumed;
}

bool tasks_are_waiting(const Tasks *tasks)
{
    for (size_t i = 0; i < tasks->count; i++)
        if (tasks->items[i]->suspended)
            return true;
    return false;
}

void tasks_forget(Tasks *tasks, const Client *client)
{
    size_t index = index_of(tasks, client);

    if (index == tasks->count)
        return;
    Task *task = tasks->items[index];
    memmove(tasks->items + index, tasks->items + index + 1, (--tasks->count - index) * sizeof(Task *));
    task->client = NULL;
    if (!task->work)
        task_free(task);
}
