/* The answer to "why?": what kind of memory grows in a subject or fills it, in one sentence, and the next
 * step. It is worked out at once from what the model has; a Surveyor makes that more exact. */
#pragma once

#include "why/finding.h"

typedef struct Why {
    Finding finding;   /* has the parts */
    Finding around;    /* in the owner of its limit, if something else fills that */
    const char *cause; /* the name of a kind, or NULL if nothing grows or is near a limit */
    Buffer summary;
    Buffer next;               /* a command for a shell; may be empty */
    const Process *unattached; /* the one that `next` attaches to, or NULL */
} Why;

/* `subject` is anything but a group. Call why_done() afterwards, and move `ret` nowhere. */
void why_explain(const Model *model, const Subject *subject, const Question *question, Why *ret);
void why_done(Why *why);

/* A subscriber that logs the answer when an alert starts or worsens. Its context is the model. */
void why_log_on_event(const Event *event, void *context);
