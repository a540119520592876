#include "base/outbox.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <time.h>

#include "base/macros.h"
#include "base/thread.h"

enum {
    BATCH_BYTES = 256 << 10,
};

/* Each message follows its length. Pages that no burst has reached take no memory. */
typedef struct Batch {
    size_t length;
    uint64_t refused;
    char data[BATCH_BYTES];
} Batch;

struct Outbox {
    OutboxDeliver *deliver;
    OutboxGap *gap;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    Batch *filling; /* the other is the thread's */
    bool busy;
    Batch batches[2];
};

static void deliver_batch(const Outbox *outbox, Batch *batch)
{
    for (size_t offset = 0, length; offset < batch->length; offset += sizeof length + length) {
        memcpy(&length, batch->data + offset, sizeof length);
        outbox->deliver(batch->data + offset + sizeof length, length);
    }
    if (batch->refused > 0 && outbox->gap)
        outbox->gap(batch->refused);
    batch->length = batch->refused = 0;
}

static void *thread_main(void *argument)
{
    Outbox *outbox = argument;

    for (;;) {
        pthread_mutex_lock(&outbox->lock);
        outbox->busy = false;
        pthread_cond_broadcast(&outbox->changed);
        while (outbox->filling->length == 0)
            pthread_cond_wait(&outbox->changed, &outbox->lock);
        Batch *batch = outbox->filling;
        outbox->filling = &outbox->batches[batch == &outbox->batches[0]];
        outbox->busy = true;
        pthread_mutex_unlock(&outbox->lock);
        deliver_batch(outbox, batch);
    }
    return NULL;
}

/* With every signal blocked: they are the loop's, and SIGTTOU from a terminal would stop the process. */
static int start_thread(Outbox *outbox)
{
    sigset_t all, before;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int r = thread_start(thread_main, outbox);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return r;
}

int outbox_new(OutboxDeliver *deliver, OutboxGap *gap, Outbox **ret)
{
    CLEANUP(freep) Outbox *outbox = calloc(1, sizeof *outbox);

    if (!outbox)
        return -ENOMEM;
    outbox->deliver = deliver;
    outbox->gap = gap;
    outbox->filling = &outbox->batches[0];
    pthread_mutex_init(&outbox->lock, NULL);
    pthread_cond_init(&outbox->changed, NULL);

    int r = start_thread(outbox);
    if (r == 0)
        *ret = TAKE_POINTER(outbox);
    return r;
}

bool outbox_put(Outbox *outbox, const void *message, size_t length)
{
    pthread_mutex_lock(&outbox->lock);
    Batch *batch = outbox->filling;
    /* A short one must not overtake the gap. */
    bool fits = batch->refused == 0 && sizeof length + length <= BATCH_BYTES - batch->length;

    if (fits) {
        memcpy(mempcpy(batch->data + batch->length, &length, sizeof length), message, length);
        batch->length += sizeof length + length;
        pthread_cond_broadcast(&outbox->changed);
    } else {
        batch->refused++;
    }
    pthread_mutex_unlock(&outbox->lock);
    return fits;
}

void outbox_flush(Outbox *outbox, unsigned seconds)
{
    struct timespec deadline;

    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += seconds;
    pthread_mutex_lock(&outbox->lock);
    while ((outbox->busy || outbox->filling->length > 0) &&
           pthread_cond_clockwait(&outbox->changed, &outbox->lock, CLOCK_MONOTONIC, &deadline) == 0)
        continue;
    pthread_mutex_unlock(&outbox->lock);
}
