#include "base/worker.h"

#include <pthread.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/thread.h"

enum {
    MAX_THREADS = 16,
    MAX_JOBS = 2048,
};

/* With no job started for this long while others wait, every thread is taken to be stuck. */
#define STUCK_SECONDS 0.2

#define GRACE_SECONDS 0.005

typedef struct Queue {
    Job *first;
    Job *last;
} Queue;

struct Worker {
    pthread_mutex_t lock;
    pthread_cond_t work_arrived;
    pthread_cond_t work_done;
    Queue waiting;
    Queue done;
    Job *newest;   /* the last job submitted since worker_collect(), until it has run */
    unsigned jobs; /* not yet finished; the loop's alone */
    unsigned not_run;
    int event_fd; /* or -1 */
    const char *name;
    double progress_time;
    unsigned threads;
    unsigned idle_threads;
    bool abandoned; /* the last thread to leave frees the worker */
};

void job_free(Job *job)
{
    if (job->release)
        job->release(job);
    free(job);
}

static void queue_push(Queue *queue, Job *job)
{
    job->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = job;
    queue->last = job;
}

static Job *queue_pop(Queue *queue)
{
    Job *job = queue->first;

    if (job)
        queue->first = job->next;
    return job;
}

static void unlock_and_release(Worker *worker)
{
    bool last = worker->abandoned && worker->threads == 0;

    pthread_mutex_unlock(&worker->lock);
    if (!last)
        return;
    for (Job *job; (job = queue_pop(&worker->waiting)) || (job = queue_pop(&worker->done));)
        job_free(job);
    free(worker);
}

static void run_job(Worker *worker, Job *job)
{
    worker->progress_time = clock_since_boot();
    pthread_mutex_unlock(&worker->lock);
    job->run(job);
    pthread_mutex_lock(&worker->lock);
    queue_push(&worker->done, job);
    if (--worker->not_run == 0 || job == worker->newest) {
        worker->newest = NULL;
        pthread_cond_signal(&worker->work_done);
    }
    if (worker->event_fd >= 0 && !worker->abandoned)
        (void)eventfd_write(worker->event_fd, 1);
}

static void *thread_main(void *argument)
{
    Worker *worker = argument;

    if (worker->name)
        pthread_setname_np(pthread_self(), worker->name);
    pthread_mutex_lock(&worker->lock);
    while (!worker->abandoned) {
        Job *job = queue_pop(&worker->waiting);
        if (job) {
            run_job(worker, job);
            continue;
        }
        if (worker->idle_threads > 0)
            break; /* one is enough */
        worker->idle_threads++;
        pthread_cond_wait(&worker->work_arrived, &worker->lock);
        worker->idle_threads--;
    }
    worker->threads--;
    unlock_and_release(worker);
    return NULL;
}

/* Returns false if a thread is needed and cannot be had. */
static bool ensure_progress(Worker *worker)
{
    if (!worker->waiting.first || worker->idle_threads > 0 ||
        (worker->threads > 0 && clock_since_boot() - worker->progress_time < STUCK_SECONDS))
        return true;
    if (worker->threads == MAX_THREADS)
        return false;
    bool started = thread_start(thread_main, worker) == 0;
    worker->threads += started;
    worker->progress_time = clock_since_boot();
    return started;
}

Worker *worker_new_waking(int event_fd, const char *name)
{
    Worker *worker = malloc(sizeof *worker);

    if (worker)
        *worker = (Worker){
            .lock = PTHREAD_MUTEX_INITIALIZER,
            .work_arrived = PTHREAD_COND_INITIALIZER,
            .work_done = PTHREAD_COND_INITIALIZER,
            .event_fd = event_fd,
            .name = name,
        };
    return worker;
}

Worker *worker_new(void)
{
    return worker_new_waking(-1, NULL);
}

void worker_free(Worker *worker)
{
    if (!worker)
        return;
    pthread_mutex_lock(&worker->lock);
    worker->abandoned = true;
    pthread_cond_broadcast(&worker->work_arrived);
    unlock_and_release(worker);
}

bool worker_has_room(const Worker *worker)
{
    return worker->jobs < MAX_JOBS;
}

void worker_submit(Worker *worker, Job *job)
{
    worker->jobs++;
    pthread_mutex_lock(&worker->lock);
    queue_push(&worker->waiting, job);
    worker->not_run++;
    worker->newest = job;
    ensure_progress(worker);
    pthread_cond_signal(&worker->work_arrived);
    pthread_mutex_unlock(&worker->lock);
}

static void wait_for_jobs(Worker *worker, double seconds, bool all)
{
    double end = clock_seconds(CLOCK_MONOTONIC) + seconds;
    struct timespec deadline = { (time_t)end, (long)((end - (double)(time_t)end) * 1e9) };

    while ((all ? worker->not_run > 0 : worker->newest != NULL) &&
           pthread_cond_clockwait(&worker->work_done, &worker->lock, CLOCK_MONOTONIC, &deadline) == 0)
        ;
    worker->newest = NULL;
}

static bool collect(Worker *worker, double seconds, bool all)
{
    pthread_mutex_lock(&worker->lock);
    bool moving = ensure_progress(worker);
    if (seconds > 0)
        wait_for_jobs(worker, seconds, all);
    Queue done = worker->done;
    worker->done = (Queue){ 0 };
    pthread_mutex_unlock(&worker->lock);

    for (Job *job; (job = queue_pop(&done));) {
        job->finish(job);
        job_free(job);
        worker->jobs--;
    }
    return moving;
}

bool worker_collect(Worker *worker)
{
    return collect(worker, worker->event_fd < 0 ? GRACE_SECONDS : 0, false);
}

void worker_collect_all(Worker *worker, double seconds)
{
    collect(worker, seconds, true);
}
