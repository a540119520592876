/* Runs the work that can hang, away from the event loop. A thread that is stuck is left behind and another
 * takes over, up to a bound; nothing ever waits for it, not even shutdown. */
#pragma once

#include <stdbool.h>

typedef struct Worker Worker;
typedef struct Job Job;

/* The first member of one block from malloc(), which the worker frees. */
struct Job {
    void (*run)(Job *job);     /* on a worker thread: may touch nothing but the job */
    void (*finish)(Job *job);  /* on the loop, from worker_collect() */
    void (*release)(Job *job); /* optional; on any thread, whether or not the job ran */
    Job *next;
};

void job_free(Job *job);

Worker *worker_new(void);

/* One that adds to an eventfd whenever a job has run, so that the loop can collect it at once. The descriptor
 * must stay open until worker_free(). Its threads show under the name, a constant of up to 15 bytes. */
Worker *worker_new_waking(int event_fd, const char *name);

void worker_free(Worker *worker);

/* Ask before each of many jobs, so that they cannot pile up behind stuck threads. */
bool worker_has_room(const Worker *worker);
void worker_submit(Worker *worker, Job *job);

/* Finishes the jobs that have run. Unless the worker wakes the loop, jobs submitted since the last call get a
 * few milliseconds, so that in the usual case a poll has its answers at once. Returns false if jobs are
 * waiting and no thread can be had. */
bool worker_collect(Worker *worker);

/* Likewise, but first waits up to this long for every job to have run. */
void worker_collect_all(Worker *worker, double seconds);
