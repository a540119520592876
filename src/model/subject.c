#include "model/subject.h"

#include <math.h>

void *subject_new(Model *model, const SubjectType *type)
{
    SubjectList *list = &model->subjects[type->kind];
    CLEANUP(freep) Subject *subject = calloc(1, type->size);
    CLEANUP(freep) History *history = history_new(HISTORY_SHORT);

    if (!subject || !history ||
        array_reserve(&list->items, &list->capacity, list->count + 1, sizeof(Subject *)) < 0 ||
        hashmap_put(&model->by_serial, model->last_serial + 1, subject) < 0)
        return NULL;
    subject->kind = type->kind;
    subject->type = type;
    subject->serial = ++model->last_serial;
    subject->history = TAKE_POINTER(history);
    subject->index = list->count++;
    list->items[subject->index] = subject;
    return TAKE_POINTER(subject);
}

void subject_free(Model *model, Subject *subject)
{
    SubjectList *list = &model->subjects[subject->kind];

    if (subject->track.is_open)
        events_publish(&model->events, &(Event){ EVENT_SUBJECT_GONE, .serial = subject->serial });
    list->items[subject->index] = list->items[--list->count];
    list->items[subject->index]->index = subject->index;
    hashmap_remove(&model->by_serial, subject->serial);
    if (subject->type->release)
        subject->type->release(subject);
    free(subject->history);
    free(subject);
}

Outlook subject_outlook(const Subject *subject)
{
    Outlook outlook = forecast_read(&subject->estimator.forecast);

    if (subject->type->revise_outlook)
        subject->type->revise_outlook(subject, &outlook);
    if (subject->is_usual)
        outlook.alert = ALERT_NONE;
    const Stall *stall = subject->type->stall ? subject->type->stall(subject) : NULL;
    if (stall)
        outlook.alert = MAX(outlook.alert, stall->alert);
    return outlook;
}

double subject_stall_share(const Subject *subject)
{
    const Stall *stall = subject->type->stall ? subject->type->stall(subject) : NULL;

    return stall && stall->alert != ALERT_NONE ? stall->share : NAN;
}

Headroom subject_headroom(const Model *model, const Subject *subject)
{
    return subject->type->headroom ? subject->type->headroom(model, subject, false) : HEADROOM_UNKNOWN;
}

Headroom subject_forecast_headroom(const Model *model, const Subject *subject)
{
    return subject->type->headroom ? subject->type->headroom(model, subject, true) : HEADROOM_UNKNOWN;
}

void subject_sample(Model *model, Subject *subject, double consumption_bytes)
{
    const EstimatorSettings *settings = &model->settings->averages;
    const PaddedAverage *average = &subject->estimator.consumption;

    if (isnan(consumption_bytes))
        return;
    if (model->segments && subject != (Subject *)model->overflow)
        track_sample(&subject->track, subject->serial, model->time, consumption_bytes, model->segments);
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
    subject->type->read_figures(model, subject, ret);
}

void subject_labels(const Subject *subject, Labels *ret)
{
    const SubjectType *type = subject->type;

    for (ret->count = 0; ret->count < MAX_LABELS && type->label_names[ret->count]; ret->count++)
        ret->items[ret->count] = (Label){ type->label_names[ret->count], "" };
    if (type->read_labels)
        type->read_labels(subject, ret);
}
