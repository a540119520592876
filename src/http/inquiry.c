#include "http/inquiry.h"

#include "helper/client.h"
#include "model/group.h"
#include "render/json.h"
#include "runtime/info.h"

/* Then it answers from what there is. */
#define INSPECTION_PATIENCE_SECONDS 1
#define SURVEY_PATIENCE_SECONDS 5

struct InspectionJob {
    Job job;
    Inquiry *inquiry; /* the loop's; NULL once nobody waits */
    int procfs_fd;
    ProcIdentity identity;
    Addressee addressee;
    int result;
    Inspection inspection;
};

typedef struct NoAgentTask {
    Task task;
    Inquiry inquiry;
    bool as_advice;
} NoAgentTask;

/* The model may not have heard yet that a process has closed itself to its user. */
bool inquirer_may_show(const Inquirer *inquirer, const Viewer *viewer, const Process *process)
{
    return viewer->all_stacks ||
           (process && viewer_sees_stacks_of(viewer, process->status.owner) &&
            proc_belongs_to(inquirer->procfs_fd, process->thread ?: process->pid, viewer->uid));
}

Inquiry inquiry_make(const Inquirer *inquirer, const Viewer *viewer, const Subject *subject, unsigned kinds)
{
    return (Inquiry){ inquirer, *viewer, kinds, subject->serial, .result = -EAGAIN };
}

void inquiry_done(Inquiry *inquiry)
{
    if (inquiry->job)
        TAKE_POINTER(inquiry->job)->inquiry = NULL;
}

static const void *find(const Inquiry *inquiry, uint64_t serial)
{
    return hashmap_get(&inquiry->inquirer->model->by_serial, serial);
}

/* Of a group, the member that most needs explaining, among those whose stacks the viewer may see. */
static const Process *choose_process(const Inquiry *inquiry)
{
    const Subject *subject = find(inquiry, inquiry->subject_serial);
    const Model *model = inquiry->inquirer->model;
    const Process *process, *chosen = NULL;
    Shortfall worst = { 0 };

    if (!subject || subject->kind == SUBJECT_PROCESS)
        return (const Process *)subject;
    SUBJECT_FOREACH (process, model, SUBJECT_PROCESS) {
        if ((const Subject *)process->group != subject ||
            !viewer_sees_stacks_of(&inquiry->viewer, process->status.owner) ||
            (process->agents && process_has_exited(model, process)))
            continue;
        Shortfall shortfall = heap_shortfall(model, process, inquiry->kinds);
        bool has_agent = process->agents & inquiry->kinds,
             chosen_has_agent = chosen && chosen->agents & inquiry->kinds;
        bool by_agent =
            has_agent != chosen_has_agent && !shortfall_matters(&shortfall) && !shortfall_matters(&worst);

        if (!chosen || (by_agent ? has_agent : shortfall_is_worse(&shortfall, &worst))) {
            chosen = process;
            worst = shortfall;
        }
    }
    return chosen;
}

static void run_inspection(Job *job)
{
    InspectionJob *task = (InspectionJob *)job;
    HelperCall call = { task->procfs_fd, task->identity, &task->addressee, .result = &task->inspection };

    task->result = helper_call(&inspection_operation, &call);
}

static void finish_inspection(Job *job)
{
    const InspectionJob *task = (InspectionJob *)job;
    Inquiry *inquiry = task->inquiry;

    if (!inquiry)
        return;
    inquiry->job = NULL;
    inquiry->result = task->result == -EPERM ? -EACCES : task->result;
    inquiry->inspection = task->inspection;
}

static void inspect(Inquiry *inquiry, const Process *process)
{
    const Inquirer *inquirer = inquiry->inquirer;

    if (!inquirer_may_show(inquirer, &inquiry->viewer, process)) {
        inquiry->result = -EPERM;
        return;
    }
    if (!worker_has_room(inquirer->worker) || !(inquiry->job = malloc(sizeof *inquiry->job)))
        return;
    *inquiry->job = (InspectionJob){ { run_inspection, .finish = finish_inspection },
                                     inquiry,
                                     inquirer->procfs_fd,
                                     process_identity(process),
                                     .addressee = *inquirer->addressee };
    worker_submit(inquirer->worker, &inquiry->job->job);
}

/* A runtime's own agent comes before the native one. Returns false if it has none that was asked for. */
static bool read_header(const Inquiry *inquiry, const Process *process, TableHeader *ret)
{
    for (int kind = AGENT_KINDS - 1; kind >= 0; kind--) {
        const TableFile *file =
            inquiry->kinds & 1U << kind ? agents_find(inquiry->inquirer->agents, process, kind) : NULL;

        if (file)
            return table_read_header(file->fd, ret) == 0;
    }
    return false;
}

/* A process whose stacks explain it is not looked into. */
static void begin(Inquiry *inquiry, double now)
{
    const Process *process = choose_process(inquiry);
    TableHeader header;

    inquiry->start_time = now;
    if (!process)
        return;
    inquiry->process_serial = process->subject.serial;
    Shortfall shortfall = heap_shortfall(inquiry->inquirer->model, process, inquiry->kinds);
    if (!read_header(inquiry, process, &header) || header.samples == 0 || shortfall_matters(&shortfall))
        inspect(inquiry, process);
}

static bool is_inspected(Inquiry *inquiry, double now)
{
    if (inquiry->start_time == 0)
        begin(inquiry, now);
    return !inquiry->job || now > inquiry->start_time + INSPECTION_PATIENCE_SECONDS;
}

/* Copies of pages since a fork grow while its consumption stands still. */
static bool needs_survey(const Inquiry *inquiry, const Process *process)
{
    return heap_shortfall(inquiry->inquirer->model, process, inquiry->kinds).rise_per_second > 0 ||
           (process->sharing && process->sharing->inherited_bytes > 0);
}

/* Only the view of growth waits to learn what kind of memory grows. The others say what is known. */
bool inquiry_is_ready(Inquiry *inquiry, HeapView view, double now)
{
    bool inspected = is_inspected(inquiry, now);
    const Process *process = find(inquiry, inquiry->process_serial);

    if (view != VIEW_GROWTH || !process || !needs_survey(inquiry, process) ||
        now > inquiry->start_time + SURVEY_PATIENCE_SECONDS)
        return inspected;
    return surveyor_prepare(inquiry->inquirer->surveyor, &process->subject, inquiry->start_time, now) &&
           inspected;
}

static Diagnosis diagnose(const Inquiry *inquiry, const Process *process)
{
    const Inquirer *inquirer = inquiry->inquirer;

    return (Diagnosis){ process, inquiry->kinds, inquiry->result == 0 ? &inquiry->inspection : NULL,
                        inquiry->result,
                        inquirer->model->settings->policies.keeps_exited_tables ? NULL : inquirer->folder };
}

void inquiry_write_problem(const Inquiry *inquiry, const Profile *profile, HeapView view, bool is_empty,
                           Buffer *text)
{
    const Subject *subject = find(inquiry, inquiry->subject_serial);
    const Process *process = find(inquiry, inquiry->process_serial);
    TableHeader header;

    if (subject && process && inquirer_may_show(inquiry->inquirer, &inquiry->viewer, process))
        heap_problem_write(text, &(HeapCase){ inquiry->inquirer->model, &inquiry->viewer, subject, profile,
                                              view, is_empty, diagnose(inquiry, process),
                                              read_header(inquiry, process, &header) ? &header : NULL });
}

static void release(Task *task)
{
    inquiry_done(&((NoAgentTask *)task)->inquiry);
}

static void await_inspection(Task *task, double now)
{
    if (is_inspected(&((NoAgentTask *)task)->inquiry, now))
        task_end(task, 0);
}

static Outcome send_advice(const Request *request, const char *sentence)
{
    CLEANUP(buffer_done) Buffer body = { 0 };
    Json json = { .output = &body };

    json_open_object(&json, NULL);
    json_string(&json, "advice", sentence);
    json_close_object(&json);
    buffer_append_text(&body, "\n");
    return reply(request->connection, MHD_HTTP_OK, response_from_buffer(&body, CONTENT_TYPE_JSON));
}

static Outcome send_reason(Task *task, const Request *request)
{
    const Inquiry *inquiry = &((NoAgentTask *)task)->inquiry;
    const Process *process = find(inquiry, inquiry->process_serial);
    const Subject *subject = find(inquiry, inquiry->subject_serial);
    CLEANUP(buffer_done) Buffer text = { 0 };

    if (!subject)
        return reply_error(request->connection, MHD_HTTP_NOT_FOUND, "It ended while it was being looked at.");
    if (((NoAgentTask *)task)->as_advice && process && process->agents & inquiry->kinds)
        return send_advice(request, NULL);
    if (subject->kind == SUBJECT_GROUP)
        buffer_printf(&text, "No member of the group has stacks.%s",
                      process ? " " : " It has no process that is yours to look into.");
    if (process && process->agents & inquiry->kinds) {
        buffer_printf(&text, "The agent of the process %d has only just connected; ask again.", process->pid);
    } else if (process) {
        Diagnosis diagnosis = diagnose(inquiry, process);

        buffer_printf(&text, "The process %d ", process->pid);
        no_stacks_explain(&text, &diagnosis);
    }
    if (text.failed)
        return MHD_NO;
    return ((NoAgentTask *)task)->as_advice
               ? send_advice(request, buffer_text(&text))
               : reply(request->connection, MHD_HTTP_NOT_FOUND, response_from_error(buffer_text(&text)));
}

Outcome inquiry_reply_no_agent(const Inquirer *inquirer, const Request *request, const Subject *subject,
                               unsigned kinds, bool as_advice)
{
    /* memmon run asks for every runtime's stacks at each new peak, and shows no refusal. */
    if (inquirer->model->settings->policies.keeps_exited_tables && subject->kind == SUBJECT_GROUP)
        return reply_error(request->connection, MHD_HTTP_NOT_FOUND,
                           "No member of the group has such an agent.");

    NoAgentTask *asking = malloc(sizeof *asking);
    if (!asking)
        return MHD_NO;
    *asking = (NoAgentTask){ { await_inspection, send_reason, .release = release },
                             inquiry_make(inquirer, &request->viewer, subject, kinds),
                             as_advice };
    return tasks_start(inquirer->tasks, request, &asking->task);
}
