#include "http/incident-task.h"

#include <stdio.h>

/* The file's text, its tree, and the reply. */
enum {
    BYTES_PER_FILE_BYTE = 8
};

typedef struct IncidentTask {
    Task task;
    const IncidentStore *incident_store;
    char id[INCIDENT_ID_SIZE];
    uid_t owner;
    IncidentQuery query;
    Viewer viewer;
    IncidentLoan loan;
    Buffer body;
    Error error;
} IncidentTask;

static void release(Task *task)
{
    incident_loan_done(&((IncidentTask *)task)->loan);
    buffer_done(&((IncidentTask *)task)->body);
}

static Outcome send_reply(Task *task, const Request *request)
{
    IncidentTask *reading = (IncidentTask *)task;

    if (reading->query.pprof)
        return reply(request->connection, MHD_HTTP_OK,
                     response_from_buffer(&reading->body, CONTENT_TYPE_PPROF));
    return reply_json(request->connection, &reading->body);
}

static int write_whole(const Incident *incident, const Viewer *viewer, Buffer *output)
{
    Json json = { .output = output };

    if (!viewer_sees_stacks_of(viewer, incident->summary->owner))
        incident_render(&json, incident, PART_FACTS | PART_NEIGHBOURS,
                        incident->evidence.heap[VIEW_LIVE].data ? viewer_refuse_stacks(viewer).text : NULL);
    else if (!viewer->all_processes)
        incident_render(&json, incident, PART_FACTS | PART_HEAP, viewer_refuse_processes(viewer).text);
    else
        incident_render(&json, incident, PARTS_ALL, NULL);
    return output->failed ? -ENOMEM : 0;
}

static int make_body(Task *task)
{
    IncidentTask *reading = (IncidentTask *)task;
    const Incident *incident = reading->loan.incident;
    IncidentQuery query = reading->query;
    CLEANUP(incident_freep) Incident *first = NULL;
    int r = incident_loan_read(&reading->loan, &reading->error);

    if (r < 0)
        return r;
    if (query.first && incident->has_first) {
        if ((r = incident_parse_first(incident, &first, &reading->error)) < 0)
            return r;
        incident = first;
        if (!viewer_sees_processes_of(&reading->viewer, first->summary->owner) ||
            (query.heap && !viewer_sees_stacks_of(&reading->viewer, first->summary->owner)))
            return -EPERM;
    }
    r = !query.heap   ? write_whole(incident, &reading->viewer, &reading->body)
        : query.pprof ? incident_render_pprof(incident, query.view, &reading->body)
                      : incident_render_heap(incident, query.view, &reading->body);
    return r < 0 ? error_set(&reading->error, r, "out of memory") : 0;
}

static void end(Task *task, UNUSED double now)
{
    IncidentTask *reading = (IncidentTask *)task;

    incident_loan_done(&reading->loan);
    if (task->result == 0)
        task_end(task, reading->body.length);
    else if (task->result == -EPERM && reading->query.first)
        task_fail(task, MHD_HTTP_FORBIDDEN,
                  "The first evidence of incident %s is about another user's process.", reading->id);
    else if (task->result == -ENODATA)
        task_fail(task, MHD_HTTP_NOT_FOUND,
                  "The incident %s has no heap profile, since its process had no agent.", reading->id);
    else
        task_fail(task, task->result == -ENOENT ? MHD_HTTP_NOT_FOUND : MHD_HTTP_SERVICE_UNAVAILABLE,
                  "The file of incident %s cannot be read: %s.", reading->id,
                  reading->error.message[0] ? reading->error.message : strerror(-task->result));
}

static void borrow(Task *task, UNUSED double now)
{
    IncidentTask *reading = (IncidentTask *)task;
    const Incident *incident = incident_store_find(reading->incident_store, reading->id);

    /* It may have changed hands during the wait for room. */
    task->result = !incident ? -ENOENT
                   : incident->summary->owner != reading->owner
                       ? -EAGAIN
                       : incident_store_lend(reading->incident_store, incident, &reading->loan);
    if (task->result < 0)
        task->step = end;
    else
        task_work(task, make_body, end);
}

Outcome incident_task_start(const IncidentStore *incident_store, Tasks *tasks, const Request *request,
                            const Incident *incident, IncidentQuery query)
{
    IncidentTask *reading = malloc(sizeof *reading);

    if (!reading)
        return MHD_NO;
    *reading = (IncidentTask){ { .reply = send_reply, .release = release },
                               incident_store,
                               .owner = incident->summary->owner,
                               query,
                               request->viewer,
                               .loan.folder_fd = -1 };
    snprintf(reading->id, sizeof reading->id, "%s", incident->id);
    task_await_room(&reading->task, MIN(BYTES_PER_FILE_BYTE * (incident->file_bytes + 1), PROFILE_MAX_BYTES),
                    borrow);
    return tasks_start(tasks, request, &reading->task);
}
