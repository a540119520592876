/* Decides when there is something to tell. A topic is one limit's alert, or one program's incidents of one
 * kind. One that comes back soon is told of ever more rarely, so a crash loop is no flood. No I/O. */
#pragma once

#include "base/hashmap.h"
#include "notify/notice.h"

/* Takes over the notice, which may be NULL. */
typedef void NoticeHandler(cJSON *notice, void *context);

typedef struct Topic Topic;

/* Start from `{ handler, context }`. */
typedef struct Topics {
    NoticeHandler *handler;
    void *context;
    Topic *first;
    size_t count;
    bool has_changed; /* in what topics_save() writes */
} Topics;

void topics_done(Topics *topics);

/* Call after each poll. */
void topics_review(Topics *topics, Model *model);

void topics_note_incident(Topics *topics, Model *model, const Incident *incident, unsigned count);

/* How the alert of this subject ended. */
void topics_note_ending(Topics *topics, uint64_t serial, const char *explanation);

/* Adds to an array the latest notice of each alert that has not been said to have ended, by reference. */
void topics_list_alerts(const Topics *topics, Alert level, cJSON *array);

/* Returns an array, or NULL when out of memory. */
cJSON *topics_save(const Topics *topics);
void topics_restore(Topics *topics, const cJSON *saved, double now);
