#include "why/why.h"

#include "base/log.h"
#include "why/rise.h"
#include "why/words.h"

/* A process with less of a limit than this is not what fills it. */
#define MAIN_SHARE 0.5

static void conclude(const Model *model, const Finding *finding, const Question *question, Why *why)
{
    why->cause = finding->cause == KIND_NONE ? NULL : finding_part_name(finding, finding->cause);
    words_summarize(&why->summary, model, finding, question->viewer);
    why->unattached = words_find_unattached(model, finding, question->viewer);
    words_advise(&why->next, model, finding, question->viewer);
}

/* The subject may be a bystander, under a limit that something else fills. */
static const Subject *limit_filled_by_others(const Model *model, const Finding *finding)
{
    const Subject *subject = finding->subject, *owner = subject_limit_owner(model, subject);
    bool in_danger = subject_is_near_limit(model, subject) || subject_alert(owner) != ALERT_NONE;

    if (finding->rises || finding->cause >= KIND_FIRST_POOL || owner == subject || !in_danger)
        return NULL;
    return parts_sum(&finding->bytes) < MAIN_SHARE * owner->estimator.last_bytes ||
                   subject_rise(model, owner).bytes_per_second > 0
               ? owner
               : NULL;
}

static void find_in_pool(const Model *model, const Pool *pool, const Question *question, Finding *finding)
{
    find_in_process(model, pool->process, question, finding);
    for (PartKind kind = KIND_FIRST_POOL; kind < KIND_COUNT; kind++)
        if (streq(finding_part_name(finding, kind), pool->name) && finding->cause != kind) {
            finding->cause = kind;
            finding->rises = false;
        }
}

void why_explain(const Model *model, const Subject *subject, const Question *question, Why *ret)
{
    Finding *finding = &ret->finding;

    *ret = (Why){ .cause = NULL };
    if (subject->kind == SUBJECT_POOL)
        find_in_pool(model, (const Pool *)subject, question, finding);
    else if (subject->kind == SUBJECT_PROCESS)
        find_in_process(model, (const Process *)subject, question, finding);
    else
        find_in_scope(model, subject, question, finding);

    const Subject *owner = question->at_limit ? NULL : limit_filled_by_others(model, finding);
    if (!owner) {
        conclude(model, finding, question, ret);
        return;
    }
    find_in_scope(model, owner, question, &ret->around);
    words_clear_bystander(&ret->summary, finding);
    conclude(model, &ret->around, question, ret);
}

void why_done(Why *why)
{
    buffer_done(&why->summary);
    buffer_done(&why->next);
}

/* One leak raises an alert on every cgroup up to the limit, and those in between would only repeat it. */
void why_log_on_event(const Event *event, void *context)
{
    const Model *model = context;

    if (event->kind != EVENT_ALERT_CHANGED || event->change.alert == ALERT_NONE)
        return;
    const Subject *subject = hashmap_get(&model->by_serial, event->serial);
    if (subject->kind == SUBJECT_CGROUP && subject_limit_owner(model, subject) != subject)
        return;

    CLEANUP(why_done) Why why = { .cause = NULL };
    why_explain(model, subject, &(Question){ &VIEWER_OF_EVERYTHING, .at_limit = false }, &why);
    if (why.cause && !why.summary.failed)
        log_write(LOG_NOTICE, "why: %s%s%s", buffer_text(&why.summary), why.next.length ? " Next: " : "",
                  buffer_text(&why.next));
}
