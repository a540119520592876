#include "harness.h"

#include "model/alerts.h"
#include "model/stage.h"

typedef struct Heard {
    const Model *model;
    Event events[32];
    size_t count;
} Heard;

static void keep(const Event *event, void *context)
{
    Heard *heard = context;

    ck_assert_ptr_nonnull(hashmap_get(&heard->model->by_serial, event->serial));
    ck_assert_uint_lt(heard->count, ARRAY_SIZE(heard->events));
    heard->events[heard->count++] = *event;
}

static const Event *find_one(const Heard *heard, EventKind kind, uint64_t serial, Alert alert)
{
    const Event *found = NULL;

    for (const Event *event = heard->events; event < heard->events + heard->count; event++)
        if (event->kind == kind && event->serial == serial &&
            (kind != EVENT_ALERT_CHANGED || event->change.alert == alert)) {
            ck_assert_ptr_null(found);
            found = event;
        }
    return found;
}

TEST(each_change_is_published_once_and_can_be_read_after_the_model_has_gone)
{
    Stage stage = stage_new("");
    Heard heard = { stage.model, .count = 0 };
    Cgroup *cgroup = stage_cgroup(&stage, NULL, "/a.service", 500 * MIB, 0);
    Process *leak = stage_start(&stage, 7, "leak", 0);
    uint64_t process = leak->subject.serial, owner = cgroup->subject.serial;

    events_subscribe(&stage.model->events, keep, &heard);
    process_place(stage.model, leak, cgroup, NULL);
    for (int second = 0; second < 3600; second += 5) {
        leak->status.anon_bytes = (20 + second / 8.0) * MIB;
        stage_poll(&stage, 5);
        alerts_settle_limits(stage.model);
    }
    process_free(stage.model, leak);
    stage_done(&stage);

    const Event *start = find_one(&heard, EVENT_ALERT_CHANGED, process, ALERT_CRITICAL);
    const Event *of_cgroup = find_one(&heard, EVENT_ALERT_CHANGED, owner, ALERT_CRITICAL);
    const Event *limit = find_one(&heard, EVENT_LIMIT_CRITICAL, owner, ALERT_NONE);
    const Event *gone = find_one(&heard, EVENT_PROCESS_EXITED, process, ALERT_NONE);
    const Event *end = find_one(&heard, EVENT_ALERT_CHANGED, process, ALERT_NONE);

    ck_assert(start && of_cgroup && limit && gone && end && start < gone && gone < end);
    ck_assert_str_eq(start->change.name, "process leak (PID 7)");
    ck_assert_str_eq(start->change.cgroup, "/a.service");
    ck_assert_str_eq(of_cgroup->change.cgroup, "");
    ck_assert_str_eq(of_cgroup->change.growers[0].comm, "leak");
    ck_assert(limit->limit_kind == LIMIT_CGROUP && limit->limit_bytes == 500 * MIB);
    ck_assert_int_eq(end->change.state, STATE_EXITED);
    ck_assert_ptr_null(find_one(&heard, EVENT_LIMIT_CRITICAL, process, ALERT_NONE));
}
