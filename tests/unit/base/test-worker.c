#include <sched.h>
#include <sys/eventfd.h>

#include "base/worker.h"
#include "harness.h"

typedef struct PipeJob {
    Job job;
    int fd; /* to wait on, or -1 */
    int *finished;
} PipeJob;

static void run(Job *job)
{
    char byte;

    if (read(((PipeJob *)job)->fd, &byte, 1) < 0)
        return;
}

static void finish(Job *job)
{
    ++*((PipeJob *)job)->finished;
}

static void submit(Worker *worker, int fd, int *finished)
{
    PipeJob *job = malloc(sizeof *job);

    *job = (PipeJob){ { .run = run, .finish = finish }, fd, finished };
    worker_submit(worker, &job->job);
}

TEST(a_stuck_job_holds_up_neither_other_jobs_nor_shutdown)
{
    Worker *worker = worker_new();
    int never_written[2], stuck = 0, quick = 0;

    ck_assert_int_eq(pipe(never_written), 0);
    submit(worker, never_written[0], &stuck);
    for (int i = 0; i < 100; i++)
        submit(worker, -1, &quick);
    while (quick < 100 && worker_collect(worker))
        sched_yield();
    ck_assert(quick == 100 && stuck == 0);
    worker_free(worker);
}

TEST(a_waking_worker_tells_of_each_job_that_has_run)
{
    CLEANUP(closep) int fd = eventfd(0, 0);
    Worker *worker = worker_new_waking(fd, "test");
    int finished = 0;

    for (int i = 1; i <= 100; i++) {
        submit(worker, -1, &finished);
        ck_assert_int_eq(eventfd_read(fd, &(eventfd_t){ 0 }), 0);
        worker_collect(worker);
        ck_assert_int_eq(finished, i);
    }
    worker_free(worker);
}
