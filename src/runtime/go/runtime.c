/* A Go program, which the helper reads from outside. The daemon keeps its table. */
#include <math.h>

#include "base/file.h"
#include "base/units.h"
#include "helper/client.h"
#include "model/pool.h"
#include "runtime/go/listing.h"
#include "runtime/info.h"
#include "runtime/runtimes.h"

/* Go's first collection is at 4 MiB, and until then its profile is empty. */
#define MIN_BYTES (4 * MIB)

/* All reading together may take this share of a core, and one program half of that. It may save up for a
 * while. */
#define CPU_SHARE 0.01
#define MAX_SAVED_SECONDS 10

/* One that allocates less than this between readings is read half as often. */
#define ACTIVE_BYTES (256 * KIB)
#define MAX_REST_POLLS 60

enum {
    /* A program that is starting or ending may be half there. */
    FAILURES_FORGIVEN = 2,
    MAX_READINGS_PER_POLL = 16,
};

typedef enum GoStatus {
    GO_PENDING,
    GO_SMALL,
    GO_PROFILED,
    GO_OFF,
    GO_DENIED,
    GO_UNKNOWN,
} GoStatus;

static const struct {
    const char *name;
    const char *problem;
} statuses[] = {
    [GO_PENDING] = { "pending", "It has not been read yet; ask again." },
    [GO_SMALL] = { "small", "It holds less than 4 MiB, and until then Go's own profile is empty." },
    [GO_PROFILED] = { "profile", NULL },
    [GO_OFF] = { "off", "Its heap profile is off, as in any Go program that does not use pprof." },
    [GO_DENIED] = { "denied", "The daemon may not read its memory; give it its helper, as PRIVILEGES in "
                              "memmond(8) says." },
    [GO_UNKNOWN] = { "unknown",
                     "Its runtime is not laid out like those of Go 1.19 to 1.26 on x86-64 and aarch64, "
                     "or it is linked to load Go plugins. Use Go's own pprof." },
};

/* memmon run stops its program at the exit, and waits for as long as the status is pending. */
typedef enum FinalReading {
    FINAL_UNASKED,
    FINAL_ASKED,
    FINAL_READ, /* whole */
    FINAL_KEPT, /* among the tables of processes that have exited */
} FinalReading;

typedef struct Go {
    RuntimeState state;
    GoStatus status;
    bool is_running;
    bool is_wanted; /* memmon has attached, so it is read whatever its size */
    FinalReading final;
    unsigned failures;
    double rest_polls;
    double earliest_time; /* for what it costs */
    double due_time;      /* unless its size changes */
    double read_bytes;    /* its size when it was last read */
    GoResult latest;
    BucketSites sites;
} Go;

typedef struct Reading {
    Job job;
    RuntimeContext *context; /* for finish() alone */
    uint64_t serial;
    HelperCall call;
    int status;
    GoRequest request;
    GoResult result;
    bool has_entries;
    Buffer entries;
} Reading;

static Go *go_of(const Process *process)
{
    return process && process->runtime && process->runtime->type == &go_runtime ? (Go *)process->runtime
                                                                                : NULL;
}

static void drop_stacks(RuntimeState *state)
{
    feed_drop(state);
    bucket_sites_done(&((Go *)state)->sites);
}

static void forget(Model *model, Process *process)
{
    process->program_runtime = AGENT_NATIVE;
    pools_withdraw_all(model, process, &go_runtime);
    process_forget_runtime(model, process);
}

static void run(Job *job)
{
    Reading *reading = (Reading *)job;

    reading->status = helper_call(&go_operation, &reading->call);
    if (reading->status == 0 && (reading->has_entries = reading->call.fd_count == 1))
        reading->status = file_read_all(reading->call.fds[0], GO_MAX_LISTING_BYTES, &reading->entries);
    helper_call_close_fds(&reading->call);
}

static void release(Job *job)
{
    buffer_done(&((Reading *)job)->entries);
}

/* Before the first collection, all that was allocated may be live. */
static void report_pools(Model *model, Process *process, const GoResult *result)
{
    const GoHeap *heap = &result->heap;

    pool_report(model, process, go_info.sampled_pool,
                &(PoolReport){ (double)heap->used_bytes, (double)(heap->marked_bytes ?: heap->used_bytes),
                               (double)MAX(heap->used_bytes, heap->goal_bytes),
                               heap->limit_bytes > 0 ? (double)heap->limit_bytes : NAN,
                               .runtime = &go_runtime });
    if (result->stack_bytes >= 0)
        pool_report(model, process, go_info.mapped_pool,
                    &(PoolReport){ result->stack_bytes, NAN, NAN, NAN, .runtime = &go_runtime });
}

static void enter_stacks(const Model *model, Go *go, const Reading *reading)
{
    const GoResult *result = &reading->result;
    bool is_from_start = result->has_own_reader || model->settings->policies.keeps_exited_tables;

    /* The request went by the sites of a feed that has been dropped since. */
    if (!go->state.feed && go->sites.count > 0)
        bucket_sites_done(&go->sites);
    else if (feed_get(&go->state))
        go_listing_enter(go->state.feed, &go->sites, &reading->entries,
                         (Listing){ false, true, result->collections != go->latest.collections, 0,
                                    (double)result->heap.sample_bytes,
                                    is_from_start ? 0 : model->boot_unix_time + model->time });
}

static void note_result(Model *model, Go *go, const Reading *reading)
{
    const GoResult *result = &reading->result;
    bool is_active =
        fabs((double)result->heap.used_bytes - (double)go->latest.heap.used_bytes) >= ACTIVE_BYTES;

    go->failures = 0;
    go->status = result->heap.sample_bytes <= 0 ? GO_OFF : reading->has_entries ? GO_PROFILED : GO_SMALL;
    if (reading->request.wants_stacks)
        report_pools(model, go->state.process, result);
    if (reading->has_entries)
        enter_stacks(model, go, reading);
    else if (!model->settings->policies.keeps_exited_tables) /* a table that is dropped would count as left */
        drop_stacks(&go->state);
    if (reading->request.may_be_final && !result->has_more && (go->state.feed || !reading->has_entries))
        go->final = result->is_final && reading->has_entries ? FINAL_READ : FINAL_UNASKED;
    go->rest_polls = is_active || result->has_more ? 1 : fmin(2 * go->rest_polls + 1, MAX_REST_POLLS);
    go->latest = *result;
}

static void note_failure(Model *model, Go *go, int error)
{
    Process *process = go->state.process;

    go->rest_polls = 1;
    if (error == -ESRCH || error == -ENOENT || error == -EAGAIN || error_is_shortage(error) ||
        (error != -ENOEXEC && ++go->failures <= FAILURES_FORGIVEN))
        return;
    if (error == -ENOEXEC) {
        forget(model, process);
        return;
    }
    pools_withdraw_all(model, process, &go_runtime);
    drop_stacks(&go->state);
    go->final = FINAL_UNASKED;
    go->status = procfs_denied(error) ? GO_DENIED : GO_UNKNOWN;
    go->rest_polls = MAX_REST_POLLS;
    go->earliest_time = model->time + MAX_REST_POLLS * model->settings->interval_seconds;
}

static void finish(Job *job)
{
    const Reading *reading = (Reading *)job;
    RuntimeContext *context = reading->context;
    Model *model = context->model;
    Go *go = go_of(hashmap_get(&model->by_serial, reading->serial));
    double price_seconds = reading->call.cpu_seconds / CPU_SHARE;

    /* Under memmon run, the program may end at any moment. */
    if (model->settings->policies.keeps_exited_tables)
        price_seconds /= 10;
    if (reading->request.may_be_final)
        price_seconds = 0;
    context->spent_until = fmax(context->spent_until, model->time - MAX_SAVED_SECONDS) + price_seconds;
    if (!go)
        return;
    go->is_running = false;
    go->earliest_time = model->time + (reading->result.has_more ? 0 : 2 * price_seconds);
    if (go->final == FINAL_KEPT) /* a second table would count twice */
        return;
    if (reading->status == 0)
        note_result(model, go, reading);
    go->due_time = model->time + (go->rest_polls - 0.5) * model->settings->interval_seconds;
    if (reading->status < 0)
        note_failure(model, go, reading->status);
}

static bool wants_stacks(const Go *go)
{
    return go->is_wanted || pool_find(go->state.process, go_info.sampled_pool) ||
           process_private_bytes(go->state.process) >= MIN_BYTES;
}

static bool is_due(const Go *go, double time)
{
    if (go->is_running || go->final != FINAL_UNASKED)
        return !go->is_running && go->final == FINAL_ASKED;
    return time >= go->earliest_time && (go->status == GO_PENDING || wants_stacks(go)) &&
           (time >= go->due_time ||
            fabs(process_private_bytes(go->state.process) - go->read_bytes) >= ACTIVE_BYTES);
}

static void start_reading(RuntimeContext *context, Go *go)
{
    const Process *process = go->state.process;
    Reading *reading = malloc(sizeof *reading);

    if (!reading)
        return;
    *reading = (Reading){ { run, finish, release, NULL },
                          context,
                          process->subject.serial,
                          { context->procfs_fd, process_identity(process), &reading->request,
                            .result = &reading->result },
                          .request = { go->latest.hint, wants_stacks(go),
                                       .only_live = go->state.feed && feed_is_crowded(go->state.feed),
                                       .may_be_final = go->final == FINAL_ASKED } };
    if (!go->state.feed)
        bucket_sites_done(&go->sites);
    bucket_sites_note_known(&go->sites, &reading->request);
    go->is_running = true;
    go->read_bytes = process_private_bytes(process);
    worker_submit(context->worker, &reading->job);
}

static bool has_gone(const RuntimeContext *context, const Process *process)
{
    CLEANUP(closep) int fd = proc_open_pid(context->procfs_fd, process->pid);

    return procfs_gone(fd);
}

/* A table that has been taken is kept once it is dropped. memmon run asks for it as soon as the program has
 * ended, and the collector may see the exit of an idle process only some polls later. */
static void keep_final_tables(const RuntimeContext *context)
{
    RuntimeState *state;

    HASHMAP_FOREACH (state, &context->model->runtime_by_serial) {
        Go *go = go_of(state->process);

        if (go && go->final == FINAL_READ && !state->feed)
            go->final = FINAL_ASKED;
        if (go && state->feed && state->process->agents & 1U << AGENT_GO &&
            (go->final == FINAL_READ || has_gone(context, state->process))) {
            drop_stacks(state);
            go->final = FINAL_KEPT;
        }
    }
}

/* The one that has been allowed for longest comes first, so that none starves. */
static void poll(RuntimeContext *context)
{
    const Model *model = context->model;

    if (model->settings->policies.keeps_exited_tables)
        keep_final_tables(context);
    for (int i = 0; i < MAX_READINGS_PER_POLL && context->spent_until <= model->time; i++) {
        const RuntimeState *state;
        Go *go, *first = NULL;

        HASHMAP_FOREACH (state, &model->runtime_by_serial)
            if ((go = go_of(state->process)) && is_due(go, model->time) &&
                (!first || go->earliest_time < first->earliest_time))
                first = go;
        if (!first || !worker_has_room(context->worker))
            return;
        start_reading(context, first);
    }
}

/* It has a new name, and so may be another program, as when runc starts a container's. */
static void consider(RuntimeContext *context, Process *process, UNUSED uint64_t threads)
{
    const Go *go = go_of(process);

    /* A brief program may be at its exit before its name is first seen. */
    if (go && go->final != FINAL_UNASKED)
        process->program_runtime = AGENT_GO;
    else if (go && process->program_runtime != AGENT_GO)
        forget(context->model, process);
}

static void wake(Model *model, Process *process)
{
    Go *go = (Go *)process_recognise(model, process, &go_runtime);

    if (go) {
        process->program_runtime = AGENT_GO;
        go->is_wanted = true;
        if (model->settings->policies.keeps_exited_tables)
            go->final = FINAL_ASKED;
        go->earliest_time = go->due_time = 0;
    }
}

static GoStatus status_of(const Go *go)
{
    return go->final == FINAL_ASKED || go->final == FINAL_READ ? GO_PENDING : go->status;
}

static const char *status(const Process *process)
{
    return go_of(process) ? statuses[status_of(go_of(process))].name : NULL;
}

static const char *problem(const Process *process)
{
    return go_of(process) ? statuses[status_of(go_of(process))].problem : NULL;
}

static double beyond_heap(const Process *process)
{
    const Pool *heap = pool_find(process, go_info.sampled_pool);

    return heap ? process_private_bytes(process) - heap->report.committed_bytes : NAN;
}

const Runtime go_runtime = {
    .kind = AGENT_GO,
    .language = "go",
    .fixed_sampling =
        "A Go program samples by its own runtime.MemProfileRate. Where that is 0, memmon attach "
        "sets it and memmon detach clears it.",
    .wake = wake,
    .state_size = sizeof(Go),
    .adopts = true,
    .release_state = drop_stacks,
    .consider = consider,
    .poll = poll,
    .status = status,
    .problem = problem,
    .beyond_heap = beyond_heap,
};
