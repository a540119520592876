#include "http/notify-test.h"

#include "base/clock.h"
#include "notify/delivery.h"
#include "notify/notice.h"
#include "render/subject.h"

typedef struct TestTask {
    Task task;
    const Model *model;
    sd_event *event;
    size_t count;
    ShortText names[MAX_RECEIVERS];
    Delivery deliveries[MAX_RECEIVERS];
} TestTask;

static void release(Task *task)
{
    for (size_t i = 0; i < ((TestTask *)task)->count; i++)
        delivery_stop(&((TestTask *)task)->deliveries[i]);
}

static Outcome send_reply(Task *task, const Request *request)
{
    const TestTask *test = (TestTask *)task;
    CLEANUP(buffer_done) Buffer body = { 0 };
    Json json = { .output = &body };

    json_open_object(&json, NULL);
    render_time(&json, test->model);
    json_open_array(&json, "receivers");
    for (size_t i = 0; i < test->count; i++) {
        json_open_object(&json, NULL);
        json_string(&json, "receiver", test->names[i].text);
        json_string(&json, "result", test->deliveries[i].state == DELIVERY_DONE ? "sent" : "failed");
        json_string(&json, "problem", test->deliveries[i].cause);
        json_close_object(&json);
    }
    json_close_array(&json);
    json_close_object(&json);
    return reply_json(request->connection, &body);
}

static void await_results(Task *task, UNUSED double now)
{
    const TestTask *test = (TestTask *)task;

    for (size_t i = 0; i < test->count; i++)
        if (test->deliveries[i].state == DELIVERY_RUNNING)
            return;
    task_end(task, 0);
}

static void send_to_all(Task *task, UNUSED double now)
{
    CLEANUP(cJSON_Deletep) cJSON *notice = notice_of_test(clock_seconds(CLOCK_REALTIME));
    TestTask *test = (TestTask *)task;
    const Receivers *receivers = &test->model->settings->notify;

    if (!notice) {
        task_fail(task, MHD_HTTP_SERVICE_UNAVAILABLE, "The daemon is out of memory.");
        return;
    }
    for (; test->count < receivers->count; test->count++) {
        test->names[test->count] = receiver_name(receivers, test->count);
        delivery_start(&test->deliveries[test->count], test->event, &receivers->items[test->count], notice);
    }
    task->step = await_results;
}

Outcome notify_test_reply(const Model *model, sd_event *event, Tasks *tasks, Request *request)
{
    if (!streq(request->method, MHD_HTTP_METHOD_POST))
        return reply_wrong_method(request->connection, "POST");
    if (!request->client->local)
        return reply_error(request->connection, MHD_HTTP_FORBIDDEN, "TCP is read-only; use api.sock.");
    if (!request->viewer.all_stacks)
        return reply_error(request->connection, MHD_HTTP_FORBIDDEN, "You may not send messages. %s",
                           request->viewer.remedy);

    TestTask *test = malloc(sizeof *test);
    if (!test)
        return MHD_NO;
    *test = (TestTask){ { send_to_all, send_reply, .release = release }, model, event, .count = 0 };
    return tasks_start(tasks, request, &test->task);
}
