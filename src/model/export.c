#include "model/export.h"

#include <float.h>
#include <math.h>

#include "model/process.h"

/* An outsider must be this many times larger than an exported subject to take its place. */
#define INCUMBENT_ADVANTAGE 1.25

enum {
    MAX_PROFILED_EXPORTS = 100
};

typedef struct Candidate {
    double rank;
    Subject *subject;
} Candidate;

/* By the recent peak, so that a place outlasts a dip. */
static double rank_of(const Subject *subject)
{
    if (subject_alert(subject) != ALERT_NONE)
        return DBL_MAX / (subject_alert(subject) == ALERT_CRITICAL ? 1 : 2);
    if (subject->kind == SUBJECT_GROUP && ((const Group *)subject)->pinned)
        return DBL_MAX;

    double bytes = estimator_recent_peak(&subject->estimator);
    /* An empty group shows a short spike to the next scrapes. Then it keeps its place only while no other
     * wants it. */
    if (subject->kind == SUBJECT_GROUP && ((const Group *)subject)->members == 0 && bytes == 0)
        return subject->exported ? -1 : -2;
    return subject->exported ? bytes * INCUMBENT_ADVANTAGE + 1 : bytes;
}

static bool is_eligible(const Subject *subject)
{
    return !subject->unlisted && !subject->excluded;
}

static int compare_candidates(const void *left, const void *right)
{
    const Candidate *a = left, *b = right;

    if (a->rank != b->rank)
        return a->rank > b->rank ? -1 : 1;
    return a->subject->serial < b->subject->serial ? -1 : 1;
}

/* True in most polls, which then need no sort. */
static bool choice_stands(const Model *model, SubjectKind kind, size_t limit, size_t *ret_eligible)
{
    double weakest_inside = INFINITY, strongest_outside = -INFINITY;
    size_t inside = 0, outside = 0;
    const Subject *subject;

    SUBJECT_FOREACH (subject, model, kind) {
        if (!is_eligible(subject))
            continue;
        double rank = rank_of(subject);
        if (subject->exported) {
            inside++;
            weakest_inside = MIN(weakest_inside, rank);
        } else {
            outside++;
            strongest_outside = MAX(strongest_outside, rank);
        }
    }
    *ret_eligible = inside + outside;
    return inside == MIN(limit, inside + outside) && strongest_outside <= weakest_inside;
}

static void choose_anew(Model *model, SubjectKind kind, size_t limit)
{
    CLEANUP(freep) Candidate *candidates = calloc(model->subjects[kind].count, sizeof *candidates);
    if (!candidates) {
        model->health.bound_hits[BOUND_MEMORY]++;
        return;
    }

    size_t count = 0;
    Subject *subject;
    SUBJECT_FOREACH (subject, model, kind)
        if (is_eligible(subject))
            candidates[count++] = (Candidate){ rank_of(subject), subject };
    qsort(candidates, count, sizeof *candidates, compare_candidates);

    for (size_t i = 0; i < count; i++) {
        subject = candidates[i].subject;
        subject->exported = i < limit;
        /* A process earns its long history by other rules. Failing leaves the old one, which will do. */
        if (kind != SUBJECT_PROCESS)
            (void)history_resize(&subject->history, subject->exported ? HISTORY_LONG : HISTORY_SHORT);
    }
}

bool export_choose(Model *model, SubjectKind kind, size_t limit)
{
    size_t eligible;

    if (!choice_stands(model, kind, limit, &eligible))
        choose_anew(model, kind, limit);
    return eligible <= limit;
}

/* First come, first served, so these series never flap. */
void export_choose_profiled(Model *model)
{
    size_t chosen = 0;
    Process *process;

    if (model->health.agents == 0 && model->profiled_exports == 0)
        return;
    SUBJECT_FOREACH (process, model, SUBJECT_PROCESS) {
        process->exported_for_agent &= process->agents != 0;
        chosen += process->exported_for_agent;
    }
    SUBJECT_FOREACH (process, model, SUBJECT_PROCESS) {
        if (!process->agents || process->exported_for_agent)
            continue;
        process->exported_for_agent = chosen < MAX_PROFILED_EXPORTS;
        chosen += process->exported_for_agent;
        model->health.bound_hits[BOUND_EXPORTED_AGENTS] += !process->exported_for_agent;
    }
    model->profiled_exports = chosen;
}

bool export_includes(const Subject *subject)
{
    return subject->exported ||
           (subject->kind == SUBJECT_PROCESS && ((const Process *)subject)->exported_for_agent);
}
