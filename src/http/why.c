#include "http/why.h"

#include "base/clock.h"
#include "http/api.h"
#include "render/subject.h"
#include "render/why.h"

/* Then it answers from what there is. */
#define PATIENCE_SECONDS 6

enum {
    MIN_ID_LENGTH = 4
};

typedef struct WhyTask {
    Task task;
    const Model *model;
    Surveyor *surveyor; /* NULL for one who may not see what it would read */
    Viewer viewer;
    uint64_t serial;
    double asked_time;
} WhyTask;

static void release(UNUSED Task *task)
{
}

static void await_reads(Task *task, double now)
{
    const WhyTask *asking = (WhyTask *)task;
    const Subject *subject = hashmap_get(&asking->model->by_serial, asking->serial);

    if (!subject || !asking->surveyor ||
        surveyor_prepare(asking->surveyor, subject, asking->asked_time, now) ||
        now > asking->asked_time + PATIENCE_SECONDS)
        task_end(task, 0);
}

static Outcome send_reply(Task *task, const Request *request)
{
    const Model *model = ((WhyTask *)task)->model;
    const Subject *subject = hashmap_get(&model->by_serial, ((WhyTask *)task)->serial);
    CLEANUP(buffer_done) Buffer body = { 0 };
    Json json = { .output = &body };

    if (!subject || subject->unlisted)
        return reply_error(request->connection, MHD_HTTP_NOT_FOUND, "It ended while it was being looked at.");
    json_open_object(&json, NULL);
    render_time(&json, model);
    render_why(&json, model, subject, &(Question){ &((WhyTask *)task)->viewer, .at_limit = false });
    json_close_object(&json);
    return reply_json(request->connection, &body);
}

/* As systemctl takes a unit, and docker an ID. */
static bool is_named(const Workload *workload, const char *unit, const char *id)
{
    const char *suffix = unit ? skip_prefix(workload->unit, unit) : NULL;

    return unit ? suffix && (!suffix[0] || streq(suffix, ".service"))
                : skip_prefix(workload->container_id, id) != NULL;
}

/* Its outermost cgroup. Returns how many there are. */
static size_t find_workload(const Model *model, const char *unit, const char *id, const Subject **ret)
{
    const Cgroup *cgroup;
    size_t count = 0;

    SUBJECT_FOREACH (cgroup, model, SUBJECT_CGROUP)
        if (!cgroup->subject.unlisted && is_named(&cgroup->placement->workload, unit, id) &&
            !(cgroup->parent && is_named(&cgroup->parent->placement->workload, unit, id))) {
            *ret = &cgroup->subject;
            count++;
        }
    return count;
}

static const Subject *find_by_workload(const Model *model, const Request *request, Outcome *ret)
{
    const char *unit = request_parameter(request, "unit"), *id = request_parameter(request, "container_id");
    const Subject *subject = NULL;

    if (unit ? !unit[0] : strlen(id) < MIN_ID_LENGTH) {
        *ret = reply_error(request->connection, MHD_HTTP_BAD_REQUEST,
                           "A unit needs a name, and a container at least %d characters of its ID.",
                           MIN_ID_LENGTH);
        return NULL;
    }
    size_t count = find_workload(model, unit, id, &subject);
    if (count == 0)
        *ret = reply_error(request->connection, MHD_HTTP_NOT_FOUND,
                           "No running %s %.200s has a cgroup with memory accounting.",
                           unit ? "unit" : "container", unit ?: id);
    else if (count > 1)
        *ret = reply_error(request->connection, MHD_HTTP_BAD_REQUEST,
                           "%.200s fits %zu cgroups; ask about one by its path.", unit ?: id, count);
    return count == 1 ? subject : NULL;
}

static const Subject *find_subject(const Model *model, const Request *request, Outcome *ret)
{
    const char *name = request_parameter(request, "subject") ?: "host";
    int kind = subject_kind_from_name(name);

    if (kind < 0 || kind == SUBJECT_GROUP) {
        *ret = reply_error(request->connection, MHD_HTTP_BAD_REQUEST,
                           "The parameter \"subject\" must be process, cgroup, pool or host.");
        return NULL;
    }
    if (kind == SUBJECT_CGROUP && request->count == 2 &&
        (request_parameter(request, "unit") || request_parameter(request, "container_id")))
        return find_by_workload(model, request, ret);
    return api_find_by_labels(model, request, kind, ret);
}

static uid_t owner_of(const Subject *subject)
{
    return (subject->kind == SUBJECT_POOL ? ((const Pool *)subject)->process : (const Process *)subject)
        ->status.owner;
}

Outcome why_reply(const Model *model, Surveyor *surveyor, Tasks *tasks, Request *request)
{
    const char *problem = request_read_parameters(request);
    Outcome outcome = MHD_NO;

    if (problem)
        return reply_error(request->connection, MHD_HTTP_BAD_REQUEST, "%s", problem);
    const Subject *subject = find_subject(model, request, &outcome);
    WhyTask *asking = subject ? malloc(sizeof *asking) : NULL;
    if (!asking)
        return outcome;

    bool may_see = subject->kind == SUBJECT_HOST || subject->kind == SUBJECT_CGROUP ||
                   viewer_sees_stacks_of(&request->viewer, owner_of(subject));
    *asking = (WhyTask){ { await_reads, send_reply, .release = release },
                         model,
                         may_see ? surveyor : NULL,
                         request->viewer,
                         subject->serial,
                         clock_since_boot() };
    return tasks_start(tasks, request, &asking->task);
}
