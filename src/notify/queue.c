#include "notify/queue.h"

#include "base/clock.h"
#include "base/log.h"
#include "notify/bodies.h"

/* The pause after a failure doubles from a second up to this. */
#define MAX_PAUSE_SECONDS 60

int notice_queue_find_receiver(const NoticeQueue *queue)
{
    const Receivers *receivers = &queue->model->settings->notify;

    for (size_t i = 0; i < receivers->count; i++)
        if (receiver_identity(&receivers->items[i]) == queue->identity)
            return (int)i;
    return -1;
}

static ShortText name_of(const NoticeQueue *queue)
{
    int index = notice_queue_find_receiver(queue);

    return index < 0 ? (ShortText){ "a former receiver" }
                     : receiver_name(&queue->model->settings->notify, (size_t)index);
}

static void take_result(NoticeQueue *queue)
{
    Delivery *delivery = &queue->delivery;
    Health *health = &queue->model->health;

    health->failed_notifications += delivery->state != DELIVERY_DONE;
    health->sent_notifications += delivery->state == DELIVERY_DONE && !queue->is_repeating;
    if (delivery->state == DELIVERY_FAILED) {
        if (queue->failures == 0)
            log_warning("cannot notify %s: %s; it will be tried again", name_of(queue).text, delivery->cause);
        queue->retry_time =
            clock_seconds(CLOCK_MONOTONIC) + fmin(ldexp(1, (int)queue->failures), MAX_PAUSE_SECONDS);
        queue->failures = MIN(queue->failures + 1, MAX_PAUSE_SECONDS);
        return;
    }
    if (delivery->state == DELIVERY_REJECTED)
        log_warning("%s has refused a message, which is dropped: %s", name_of(queue).text, delivery->cause);
    else if (queue->failures > 0)
        log_info("notified %s again", name_of(queue).text);
    queue->failures = 0;
    if (queue->is_repeating) {
        queue->repeat_time = clock_seconds(CLOCK_MONOTONIC) + ALERTMANAGER_REPEAT_SECONDS;
    } else {
        cJSON_DeleteItemFromArray(queue->notices, 0);
        queue->has_changed = true;
    }
}

static void on_end(void *context)
{
    take_result(context);
    notice_queue_advance(context);
}

NoticeQueue *notice_queue_new(Model *model, sd_event *event, const Topics *topics, uint64_t identity)
{
    CLEANUP(freep) NoticeQueue *queue = malloc(sizeof *queue);

    if (!queue)
        return NULL;
    *queue = (NoticeQueue){ identity,
                            model,
                            event,
                            topics,
                            cJSON_CreateArray(),
                            .delivery = { .on_end = on_end, .context = queue } };
    return queue->notices ? TAKE_POINTER(queue) : NULL;
}

void notice_queue_free(NoticeQueue *queue)
{
    if (!queue)
        return;
    delivery_stop(&queue->delivery);
    cJSON_Delete(queue->notices);
    free(queue);
}

/* The first may be on its way, so the second is the oldest that can go. */
void notice_queue_add(NoticeQueue *queue, const cJSON *notice)
{
    int index = notice_queue_find_receiver(queue);
    Health *health = &queue->model->health;

    if (index < 0 || notice_level(notice) < queue->model->settings->notify.items[index].level)
        return;
    if (cJSON_GetArraySize(queue->notices) >= MAX_WAITING_NOTICES) {
        health->bound_hits[BOUND_NOTIFICATIONS]++;
        log_warning("%d messages wait for %s, so an old one is dropped", MAX_WAITING_NOTICES,
                    name_of(queue).text);
        cJSON_DeleteItemFromArray(queue->notices, 1);
    }
    if (!cJSON_AddItemToArray(queue->notices, cJSON_Duplicate(notice, true)))
        health->bound_hits[BOUND_MEMORY]++;
    queue->has_changed = true;
}

void notice_queue_advance(NoticeQueue *queue)
{
    CLEANUP(cJSON_Deletep) cJSON *alerts = NULL;
    double now = clock_seconds(CLOCK_MONOTONIC);
    int index = notice_queue_find_receiver(queue);

    if (index < 0 || queue->delivery.state == DELIVERY_RUNNING || now < queue->retry_time)
        return;

    const Receiver *receiver = &queue->model->settings->notify.items[index];
    queue->is_repeating = !queue->notices->child;
    if (queue->is_repeating) {
        if (receiver->format != FORMAT_ALERTMANAGER || now < queue->repeat_time ||
            !(alerts = cJSON_CreateArray()))
            return;
        topics_list_alerts(queue->topics, receiver->level, alerts);
        if (!alerts->child) {
            queue->repeat_time = now + ALERTMANAGER_REPEAT_SECONDS;
            return;
        }
    }
    delivery_start(&queue->delivery, queue->event, receiver, alerts ?: queue->notices->child);
    if (queue->delivery.state == DELIVERY_FAILED)
        take_result(queue);
}
