#include "http/profile-task.h"

#include <stdio.h>

#include "model/selection.h"
#include "render/pprof.h"
#include "render/profile.h"

/* Further requests are answered at once, with the names that are known. */
enum {
    MAX_NAMING = 16
};

typedef struct HeapTask {
    Task task;
    HeapSources *sources;
    HeapQuery query;
    Sum sum;
    Charge baseline;
    double start_time;
    bool naming;
    uint64_t ticket;
    bool symbols_pending;
    char withheld[sizeof(Refusal) + 64]; /* empty if nothing was */
    Buffer pprof;
    Inquiry inquiry;
    Buffer problem;
} HeapTask;

void heap_sources_expire_symbols(HeapSources *sources, double now)
{
    if (sources->naming == 0)
        symbols_expire(sources->symbols, now);
}

static void end_naming(HeapTask *heap)
{
    heap->sources->naming -= heap->naming;
    heap->naming = false;
}

static void release(Task *task)
{
    HeapTask *heap = (HeapTask *)task;

    end_naming(heap);
    charge_release(&heap->baseline);
    sum_done(&heap->sum);
    buffer_done(&heap->pprof);
    inquiry_done(&heap->inquiry);
    buffer_done(&heap->problem);
}

static Outcome send_reply(Task *task, const Request *request)
{
    HeapTask *heap = (HeapTask *)task;

    if (heap->query.pprof)
        return reply(request->connection, MHD_HTTP_OK,
                     response_from_buffer(&heap->pprof, CONTENT_TYPE_PPROF));
    return reply_stream(request->connection, request->method,
                        heap_stream_new(heap->sum.profile, heap->query.view, heap->query.as_tree,
                                        heap->symbols_pending, heap->withheld[0] ? heap->withheld : NULL));
}

static void fail(HeapTask *heap, int error)
{
    end_naming(heap);
    sum_done(&heap->sum);
    task_fail(&heap->task, MHD_HTTP_SERVICE_UNAVAILABLE, "The profile cannot be made: %s.", strerror(-error));
}

static int write_pprof(Task *task)
{
    HeapTask *heap = (HeapTask *)task;
    const char *comment = heap->withheld[0]       ? heap->withheld
                          : heap->symbols_pending ? "Some names did not come in time; ask again."
                                                  : NULL;

    return pprof_render(heap->sum.profile, (PprofOptions){ heap->query.view, heap->query.allocs, comment },
                        &heap->pprof);
}

static void end_pprof(Task *task, UNUSED double now)
{
    HeapTask *heap = (HeapTask *)task;

    sum_done(&heap->sum);
    if (task->result < 0)
        fail(heap, task->result);
    else
        task_end(task, heap->pprof.length);
}

/* A runtime's own word on its stacks comes first, and those that have exited cannot be looked into. */
static void find_problem(Task *task, double now)
{
    HeapTask *heap = (HeapTask *)task;
    Profile *profile = heap->sum.profile;
    const HeapQuery *query = &heap->query;

    if (task->result == 0 && !profile->problem && !query->exited) {
        if (!inquiry_is_ready(&heap->inquiry, query->view, now))
            return;
        inquiry_write_problem(&heap->inquiry, profile, query->view,
                              profile->stacks.count == 0 && query->limit > 0 && query->since == 0,
                              &heap->problem);
        if (heap->problem.length == 0 && profile->stacks.count == 0 && query->since > 0)
            buffer_append_text(&heap->problem, "No stack holds more than it did then.");
        profile->problem = heap->problem.data;
    }
    if (task->result < 0 || heap->problem.failed)
        fail(heap, -ENOMEM);
    else if (query->pprof)
        task_work(task, write_pprof, end_pprof);
    else
        task_end(task, profile_bytes(profile) + HEAP_STREAM_BYTES + STREAM_BLOCK_BYTES);
}

static int select_stacks(Task *task)
{
    HeapTask *heap = (HeapTask *)task;
    int r = profile_select(heap->sum.profile, heap->query.view, heap->query.limit);

    profile_mark_selected(heap->sum.profile);
    return r;
}

/* The look-ups go on past the deadline, so a later request has the names. */
static void await_names(Task *task, double now)
{
    HeapTask *heap = (HeapTask *)task;
    Symbols *symbols = heap->sources->symbols;

    heap->symbols_pending = !symbols_are_ready(symbols, heap->ticket);
    if (heap->symbols_pending && heap->naming && now < task->deadline)
        return;
    end_naming(heap);
    if (symbols_have_gaps(symbols)) {
        sum_done(&heap->sum);
        task_fail(task, MHD_HTTP_SERVICE_UNAVAILABLE,
                  "The daemon lacked memory or descriptors to name the frames; try again.");
        return;
    }
    symbols_attach(symbols, heap->sum.profile);
    task_work(task, select_stacks, find_problem);
}

static void ask_for_names(Task *task, double now)
{
    HeapTask *heap = (HeapTask *)task;
    HeapSources *sources = heap->sources;

    if (task->result < 0) {
        fail(heap, task->result);
        return;
    }
    charge_set(&task->client->charge, USE_PROFILE, profile_bytes(heap->sum.profile));
    heap_sources_expire_symbols(sources, now);
    heap->ticket = symbols_request(sources->symbols, heap->sum.profile);
    heap->naming = sources->naming < MAX_NAMING;
    sources->naming += heap->naming;
    if (!heap->naming && !symbols_are_ready(sources->symbols, heap->ticket))
        sources->model->health.bound_hits[BOUND_HEAP_REQUESTS]++;
    task->step = await_names;
}

static int narrow_stacks(Task *task)
{
    HeapTask *heap = (HeapTask *)task;

    profile_narrow(heap->sum.profile, heap->query.view, heap->query.limit);
    return 0;
}

static int add_table(Task *task)
{
    return sum_add_taken(&((HeapTask *)task)->sum);
}

static void take_table(Task *task, double now)
{
    HeapTask *heap = (HeapTask *)task;
    Profile *profile = heap->sum.profile;
    /* A thousand full tables would take a minute. */
    bool is_late = profile->processes > 0 && now > task->deadline && heap->sum.next < heap->sum.count;
    int r = task->result < 0 || is_late ? task->result : sum_take_next(&heap->sum, heap->sources->model, now);

    profile->truncated |= is_late;
    if (r > 0) {
        task_work(task, add_table, take_table);
        return;
    }
    sum_end(&heap->sum);
    sum_drop_baseline(&heap->sum);
    charge_release(&heap->baseline);
    if (r < 0)
        fail(heap, r);
    else if (profile->processes == 0)
        task_fail(task, MHD_HTTP_NOT_FOUND, "The process has just exited, or started another program.");
    else
        task_work(task, narrow_stacks, ask_for_names);
}

static void begin_sum(Task *task, double now)
{
    HeapTask *heap = (HeapTask *)task;

    if (heap->query.seconds > 0)
        heap->sum.profile->duration_seconds = now - heap->start_time;
    if (heap->query.since > 0)
        heap->sum.profile->since_time = fmax(heap->query.since - heap->sources->model->boot_unix_time, 1e-3);
    /* The wait for room is not taken from the time for names. */
    task->deadline = MAX(task->deadline, now + TASK_PATIENCE_SECONDS / 2.0);
    task->step = take_table;
}

static void ask_for_room(Task *task, double now)
{
    HeapTask *heap = (HeapTask *)task;

    if (now < heap->start_time + heap->query.seconds)
        return;
    task->deadline = now + TASK_PATIENCE_SECONDS;
    heap->sum.profile->max_bytes = sum_profile_bytes(&heap->sum);
    task_await_room(task, heap->sum.profile->max_bytes, begin_sum);
}

static void begin(Task *task, double now)
{
    HeapTask *heap = (HeapTask *)task;
    int r = 0;

    heap->start_time = now;
    task->step = ask_for_room;
    if (heap->query.seconds == 0)
        return;
    if (!charge_try(&heap->baseline, USE_BASELINE, sum_plan_baseline(&heap->sum))) {
        heap->sources->model->health.bound_hits[BOUND_REPLIES]++;
        task_fail(
            task, MHD_HTTP_SERVICE_UNAVAILABLE,
            "Requests with \"seconds\" would follow too many stacks at once. Ask for fewer processes, or "
            "take two profiles and compare them with pprof's -base.");
    } else if ((r = sum_take_baseline(&heap->sum)) < 0) {
        fail(heap, r);
    }
}

Outcome heap_task_start(HeapSources *sources, const Request *request, const Subject *subject,
                        const HeapQuery *query, Sum *sum)
{
    HeapTask *heap = malloc(sizeof *heap);

    if (!heap)
        return MHD_NO;
    *heap =
        (HeapTask){ { begin, send_reply, .release = release },
                    sources,
                    *query,
                    *sum,
                    .baseline.budget = sources->tasks->budget,
                    .inquiry = inquiry_make(sources->inquirer, &request->viewer, subject, query->agents) };
    *sum = SUM_NONE;
    if (heap->sum.withheld > 0)
        snprintf(heap->withheld, sizeof heap->withheld, "Some of the group's processes are left out. %s",
                 viewer_refuse_stacks(&request->viewer).text);
    return tasks_start(sources->tasks, request, &heap->task);
}
