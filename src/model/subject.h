/* A subject is anything whose memory is a series of numbers. Each kind starts with a Subject, and all share
 * its estimator, history and fields. The Model owns them. */
#pragma once

#include <stddef.h>

#include "fields/figures.h"
#include "model/headroom.h"
#include "model/history.h"
#include "model/model.h"
#include "stats/estimator.h"
#include "stats/stall.h"

typedef struct SubjectType SubjectType;

typedef struct Subject {
    const SubjectType *type;
    SubjectKind kind;
    bool exported; /* has series in /metrics */
    bool unlisted; /* is in no list, and is not chosen for /metrics */
    bool excluded; /* the settings keep it out of /metrics */
    bool silent;   /* the settings suppress its alert */
    bool warming_up;
    bool is_usual; /* it grows as earlier runs did, which ended well */
    uint8_t published_alert;
    bool published_stall;
    /* The next three are as of the last sample, to keep passes over all subjects cheap. */
    bool growing;
    uint8_t alert;
    double headroom_bytes;
    uint64_t serial; /* never reused, so it can be kept where a pointer might dangle */
    size_t index;    /* in the model's list of its kind */
    History *history;
    Track track;
    Estimator estimator;
} Subject;

enum {
    MAX_LABELS = 7
};

typedef struct Label {
    const char *name;
    const char *value; /* valid UTF-8; empty if it does not apply */
} Label;

/* The values point into the subject, or into `number`, so a Labels is not copied or kept. */
typedef struct Labels {
    Label items[MAX_LABELS];
    size_t count;
    char number[12];
} Labels;

/* What differs between the kinds. */
struct SubjectType {
    SubjectKind kind;
    size_t size;
    const char *label_names[MAX_LABELS]; /* the first identifies a subject; a pool needs its last too */
    void (*read_labels)(const Subject *subject, Labels *labels);
    void (*read_figures)(const Model *model, const Subject *subject, Figures *figures);
    void (*describe)(const Subject *subject, char *text, size_t size); /* for the log */
    /* The rest are optional. */
    Headroom (*headroom)(const Model *model, const Subject *subject, bool for_forecast);
    void (*revise_outlook)(const Subject *subject, Outlook *outlook);
    const Stall *(*stall)(const Subject *subject);
    void (*release)(Subject *subject); /* frees what it alone points to */
};

/* Returns a zeroed subject of the kind's size, in the model's list, or NULL. */
void *subject_new(Model *model, const SubjectType *type);
void subject_free(Model *model, Subject *subject);

Headroom subject_headroom(const Model *model, const Subject *subject);

/* The same, but without an rlimit on a size that is not rising: touching what is mapped already never reaches
 * it. Nor does it count the part of a pool that must stay empty. */
Headroom subject_forecast_headroom(const Model *model, const Subject *subject);

/* Records consumption at the model's time. NAN is skipped. */
void subject_sample(Model *model, Subject *subject, double consumption_bytes);

/* Forgets the averages and peaks. The history stays. */
void subject_restart(Subject *subject);

/* Puts a saved past in place of the subject's own, and carries on from there with its latest sample.
 * Returns 0 or -ENOMEM. */
int subject_restore(Model *model, Subject *subject, const Estimator *estimator, const History *history);

/* As of the last sample. Its alert takes no account of `silent`. */
Outlook subject_outlook(const Subject *subject);

/* The share of its time that it loses, if that is the reason for its alert; else NAN. */
double subject_stall_share(const Subject *subject);

static inline Alert subject_alert(const Subject *subject)
{
    return subject->silent || subject->unlisted ? ALERT_NONE : (Alert)subject->alert;
}

void subject_figures(const Model *model, const Subject *subject, Figures *ret);
void subject_labels(const Subject *subject, Labels *ret);
