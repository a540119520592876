#include "model/subject.h"

#include <math.h>

#include "base/buffer.h"
#include "model/group.h"
#include "model/host.h"
#include "model/model.h"
#include "model/pool.h"
#include "model/headroom.h"

const SubjectType *const subject_types[SUBJECT_KIND_COUNT] = {
    [SUBJECT_HOST] = &host_type,       [SUBJECT_CGROUP] = &cgroup_type, [SUBJECT_GROUP] = &group_type,
    [SUBJECT_PROCESS] = &process_type, [SUBJECT_POOL] = &pool_type,
};

void *subject_new(Model *model, SubjectKind kind)
{
    SubjectList *list = &model->subjects[kind];
    CLEANUP(freep) Subject *subject = calloc(1, subject_types[kind]->size);
    CLEANUP(freep) History *history = history_new(HISTORY_SHORT);

    if (!subject || !history ||
        array_reserve(&list->items, &list->capacity, list->count + 1, sizeof(Subject *)) < 0 ||
        hashmap_put(&model->by_serial, model->last_serial + 1, subject) < 0)
        return NULL;
    subject->kind = kind;
    subject->serial = ++model->last_serial;
    subject->history = TAKE_POINTER(history);
    subject->index = list->count++;
    list->items[subject->index] = subject;
    return TAKE_POINTER(subject);
}

void subject_free(Model *model, Subject *subject)
{
    SubjectList *list = &model->subjects[subject->kind];

    list->items[subject->index] = list->items[--list->count];
    list->items[subject->index]->index = subject->index;
    hashmap_remove(&model->by_serial, subject->serial);
    if (subject_types[subject->kind]->release)
        subject_types[subject->kind]->release(subject);
    free(subject->history);
    free(subject);
}

Outlook subject_outlook(const Subject *subject)
{
    Outlook outlook = forecast_read(&subject->estimator.forecast);

    if (subject_types[subject->kind]->revise_outlook)
        subject_types[subject->kind]->revise_outlook(subject, &outlook);
    return outlook;
}

void subject_sample(Model *model, Subject *subject, double consumption_bytes)
{
    const EstimatorSettings *settings = &model->settings->averages;
    const PaddedAverage *average = &subject->estimator.consumption;

    if (isnan(consumption_bytes))
        return;
    subject->headroom_bytes = subject_forecast_headroom(model, subject).headroom_bytes;
    estimator_sample(
        &subject->estimator, settings,
        &(Sample){ model->time, consumption_bytes, subject->headroom_bytes, subject->warming_up });

    Outlook outlook = subject_outlook(subject);
    subject->growing = outlook.trend == TREND_GROWING;
    subject->alert = (uint8_t)outlook.alert;
    history_append(subject->history, model->time,
                   (HistoryPoint){
                       .consumption_bytes = (float)consumption_bytes,
                       .average_bytes = (float)average->average,
                       .padded_bytes = (float)padded_average_value(average, settings->padding),
                   });
}

void subject_restart(Subject *subject)
{
    subject->estimator = (Estimator){ 0 };
}

int subject_restore(Model *model, Subject *subject, const Estimator *estimator, const History *history)
{
    double latest_bytes = subject->estimator.last_bytes;
    CLEANUP(freep) History *copy = history_copy(history);
    bool is_process = subject->kind == SUBJECT_PROCESS;
    bool gains_length = history->capacity > subject->history->capacity;

    if (copy && gains_length && is_process && model->long_histories < 2 * MAX_LONG_HISTORIES) {
        model->long_histories++;
    } else if (!copy ||
               ((is_process || !gains_length) && history_resize(&copy, subject->history->capacity) < 0)) {
        model->health.bound_hits[BOUND_MEMORY]++;
        return -ENOMEM;
    }
    free(subject->history);
    subject->history = TAKE_POINTER(copy);
    subject->estimator = *estimator;

    /* The time away is no measure of the time between samples. */
    subject->estimator.rate_time = model->time;
    subject->estimator.rate_bytes = latest_bytes;
    subject_sample(model, subject, latest_bytes);
    return 0;
}

void subject_figures(const Model *model, const Subject *subject, Figures *ret)
{
    Estimate estimate = estimator_read(&subject->estimator, &model->settings->averages);
    Headroom room = subject_headroom(model, subject);

    estimate.outlook = subject_outlook(subject);
    figures_from_estimate(ret, &estimate, room.headroom_bytes);
    ret->values[FIELD_ALERT] = subject_alert(subject);
    ret->values[FIELD_LIMIT] = room.limit_bytes;
    ret->values[FIELD_SWAP_HEADROOM] = room.swap_bytes;
    subject_types[subject->kind]->read_figures(model, subject, ret);
}

void subject_labels(const Subject *subject, Labels *ret)
{
    const SubjectType *type = subject_types[subject->kind];

    for (ret->count = 0; ret->count < MAX_LABELS && type->label_names[ret->count]; ret->count++)
        ret->items[ret->count] = (Label){ type->label_names[ret->count], "" };
    if (type->read_labels)
        type->read_labels(subject, ret);
}

void subject_key(const Subject *subject, Buffer *key)
{
    Labels labels;

    subject_labels(subject, &labels);
    buffer_append_text(key, labels.count > 0 ? labels.items[0].value : "");
    if (subject->kind == SUBJECT_POOL)
        buffer_printf(key, "/%s", ((const Pool *)subject)->name);
}

int subject_label_index(SubjectKind kind, const char *name)
{
    const char *const *names = subject_types[kind]->label_names;

    for (int i = 0; i < MAX_LABELS && names[i]; i++)
        if (streq(names[i], name))
            return i;
    return -1;
}
