/* Replies that take too long to make on the loop, or too much memory to make at will: profiles and incidents.
 * A task goes from step to step while its request is suspended, and lasts until the reply has been sent.
 * Start from `{ worker, budget }`. */
#pragma once

#include "base/error.h"
#include "base/worker.h"
#include "http/request.h"

/* Half the connections of a listener, so that the rest are free for /metrics. */
enum {
    MAX_TASKS = 64,
    MAX_TASKS_PER_USER = 32,
};

/* Within the time that scrapers wait. */
#define TASK_PATIENCE_SECONDS 10

typedef struct Task Task;
typedef struct Tasks Tasks;

/* Runs on the loop whenever something may have changed, until it calls one of the functions below. */
typedef void TaskStep(Task *task, double now);

/* Runs on the worker, and may touch only what the task owns. Returns 0 or a negative errno. */
typedef int TaskWork(Task *task);

/* The first member of one block from malloc(). Whoever makes it sets the first three. */
struct Task {
    TaskStep *step; /* NULL once it is ready */
    Outcome (*reply)(Task *task, const Request *request);
    void (*release)(Task *task);

    Tasks *tasks;
    Client *client; /* NULL once its request has ended */
    uid_t uid;
    double deadline;     /* for waiting */
    size_t wanted_bytes; /* not 0 while it waits for room */
    TaskWork *work;      /* not NULL while the worker has it */
    int result;          /* of the latest work */
    bool suspended;
    unsigned status; /* not 0 once it has failed */
    Error error;
};

struct Tasks {
    Worker *worker;
    Budget *budget;
    Task *items[MAX_TASKS]; /* in order of arrival */
    size_t count;
};

/* Takes over the task, and suspends or answers the request. */
Outcome tasks_start(Tasks *tasks, const Request *request, Task *task);

/* Returns whether the request is that of a task, and if so answers. */
bool tasks_reply(Tasks *tasks, const Request *request, Outcome *ret);

/* Takes what steps it can, and resumes the requests that are ready, or with INFINITY all. Returns whether
 * there were any. */
bool tasks_resume(Tasks *tasks, double now);
bool tasks_are_waiting(const Tasks *tasks);

/* Call when any request has ended. */
void tasks_forget(Tasks *tasks, const Client *client);

void task_free(Task *task);

/* Goes on once the client's charge has been raised to this much, and fails if that takes past the deadline.
 */
void task_await_room(Task *task, size_t bytes, TaskStep *next);
void task_work(Task *task, TaskWork *work, TaskStep *next);
void task_fail(Task *task, unsigned status, const char *format, ...) PRINTF_LIKE(3, 4);

/* The reply is ready, and holds this much until it has been sent. */
void task_end(Task *task, size_t bytes);
