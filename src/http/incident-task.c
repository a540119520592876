#include "http/incident-task.h"

#include <stdio.h>

#include "render/pprof.h"

/* The file's text, its tree, and the reply. */
enum {
    BYTES_PER_FILE_BYTE = 8
};

typedef struct IncidentTask {
    Task task;
    const Archive *archive;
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

static int print(const cJSON *item, Buffer *output)
{
    CLEANUP(freep) char *text = cJSON_PrintUnformatted(item);

    if (text)
        buffer_append_text(output, text);
    return text && !output->failed ? 0 : -ENOMEM;
}

static int write_heap(const cJSON *root, IncidentQuery query, Buffer *output)
{
    const cJSON *heap = incident_heap_view(root, query.view);

    if (!heap)
        return -ENODATA;
    if (!query.pprof)
        return print(heap, output);

    CLEANUP(profile_freep) Profile *profile = incident_heap_profile(heap);
    return profile ? pprof_render(profile, (PprofOptions){ .view = query.view }, output) : -ENOMEM;
}

static void delete_members(cJSON *root, const char *name)
{
    while (member(root, name))
        cJSON_DeleteItemFromObjectCaseSensitive(root, name);
}

static int write_censored(cJSON *root, const Viewer *viewer, bool sees_stacks, Buffer *output)
{
    bool has_heap = cJSON_IsObject(member(root, "heap")), done = true;

    if (!sees_stacks) {
        delete_members(root, "heap");
        delete_members(root, "heap_views");
        done = cJSON_AddNullToObject(root, "heap") && cJSON_AddNullToObject(root, "heap_views") &&
               (!has_heap || cJSON_AddStringToObject(root, "withheld", viewer_refuse_stacks(viewer).text));
    } else {
        delete_members(root, "neighbours");
        done = cJSON_AddArrayToObject(root, "neighbours") &&
               cJSON_AddStringToObject(root, "withheld", viewer_refuse_processes(viewer).text);
    }
    return done ? print(root, output) : -ENOMEM;
}

static int make_body(Task *task)
{
    IncidentTask *reading = (IncidentTask *)task;
    const Viewer *viewer = &reading->viewer;
    bool sees_stacks = viewer_sees_stacks_of(viewer, reading->owner);
    int r = incident_loan_read(&reading->loan, &reading->body, &reading->error);

    if (r < 0 || (!reading->query.heap && sees_stacks && viewer->all_processes))
        return r;

    CLEANUP(cJSON_Deletep) cJSON *root = cJSON_Parse(reading->body.data);
    buffer_done(&reading->body);
    r = !root                 ? -ENOMEM
        : reading->query.heap ? write_heap(root, reading->query, &reading->body)
                              : write_censored(root, viewer, sees_stacks, &reading->body);
    return r < 0 ? error_set(&reading->error, r, "out of memory") : 0;
}

static void end(Task *task, UNUSED double now)
{
    IncidentTask *reading = (IncidentTask *)task;

    incident_loan_done(&reading->loan);
    if (task->result == 0)
        task_end(task, reading->body.length);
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
    const Incident *incident = archive_find(reading->archive, reading->id);

    /* It may have changed hands during the wait for room. */
    task->result = !incident ? -ENOENT
                   : incident->owner != reading->owner
                       ? -EAGAIN
                       : archive_lend(reading->archive, incident, &reading->loan);
    if (task->result < 0)
        task->step = end;
    else
        task_work(task, make_body, end);
}

Outcome incident_task_start(const Archive *archive, Tasks *tasks, const Request *request,
                            const Incident *incident, IncidentQuery query)
{
    IncidentTask *reading = malloc(sizeof *reading);

    if (!reading)
        return MHD_NO;
    *reading = (IncidentTask){ { .reply = send_reply, .release = release },
                               archive,
                               .owner = incident->owner,
                               query,
                               request->viewer,
                               .loan.folder_fd = -1 };
    snprintf(reading->id, sizeof reading->id, "%s", incident->id);
    task_await_room(&reading->task, MIN(BYTES_PER_FILE_BYTE * (incident->file_bytes + 1), PROFILE_MAX_BYTES),
                    borrow);
    return tasks_start(tasks, request, &reading->task);
}
