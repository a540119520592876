/* What kind of memory grows in a subject or fills it, before that is put into words. It points into the
 * model, so it is used at once. */
#pragma once

#include "model/viewer.h"
#include "why/survey.h"

typedef struct Finding {
    const Subject *subject;
    Parts bytes;
    Parts growth; /* in each second; all 0 unless `has_growth` */
    bool has_growth;
    PartKind cause;
    bool rises; /* the cause does; else it is what fills the limit */

    /* Of the process that the anonymous parts belong to. */
    const Process *process; /* may be NULL */
    Survey survey;
    /* Of a cgroup or the host. */
    const Holdings *holdings; /* may be NULL */
    size_t processes;
    size_t new_processes;
    const Process *largest_sharer; /* may be NULL */
} Finding;

typedef struct Question {
    const Viewer *viewer;
    bool at_limit;         /* it has just been reached, so there is a cause even if there is room again */
    const Process *victim; /* of a kill there, or NULL. It may have grown since it was last read */
    double unread_bytes;   /* by this much, as its cgroup shows */
} Question;

void find_in_process(const Model *model, const Process *process, const Question *question, Finding *ret);

/* A scope is a cgroup or the host. */
void find_in_scope(const Model *model, const Subject *scope, const Question *question, Finding *ret);

/* Its largest consumption in the last few seconds. */
double scope_peak_bytes(const Model *model, const Subject *scope);

/* The process in a scope that has gained most, or if the scope is not rising the largest; or NULL. */
const Process *scope_find_leader(const Model *model, const Subject *scope);

const char *finding_part_name(const Finding *finding, PartKind kind);
