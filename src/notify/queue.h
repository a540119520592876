/* The notices that wait for one receiver. They go in order, one at a time, and a failure is tried again. */
#pragma once

#include "model/model.h"
#include "notify/delivery.h"
#include "notify/topics.h"

enum {
    MAX_WAITING_NOTICES = 100
};

typedef struct NoticeQueue {
    uint64_t identity; /* of its receiver */
    Model *model;
    sd_event *event;
    const Topics *topics;
    cJSON *notices;
    bool has_changed;
    Delivery delivery;
    bool is_repeating; /* the alerts that go on, and not the first notice */
    unsigned failures; /* in a row */
    double retry_time;
    double repeat_time;
} NoticeQueue;

/* Returns NULL when out of memory. */
NoticeQueue *notice_queue_new(Model *model, sd_event *event, const Topics *topics, uint64_t identity);
void notice_queue_free(NoticeQueue *queue);

/* Its place in the settings, or -1 if it has gone from them. */
int notice_queue_find_receiver(const NoticeQueue *queue);

/* Adds a copy, if the receiver wants one of that level. */
void notice_queue_add(NoticeQueue *queue, const cJSON *notice);

/* Starts the next try, if one is due. */
void notice_queue_advance(NoticeQueue *queue);
