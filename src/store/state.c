#include "store/state.h"

#include <errno.h>
#include <math.h>

#include "base/units.h"
#include "model/kinds.h"
#include "model/pool.h"

/* Long enough for a host to finish booting. */
#define WAIT_SECONDS (15 * MINUTE_SECONDS)

/* As many as the model can hold of them. */
enum {
    MAX_WAITING = 20000
};

struct Waiting {
    Waiting *next;
    StateRecord record;
    Estimator estimator;
    char key[];
};

typedef struct Restoration {
    State *state;
    Model *model;
    int error;
} Restoration;

static uint64_t start_ticks_of(const Subject *subject)
{
    if (subject->kind == SUBJECT_POOL)
        return ((const Pool *)subject)->process->start_ticks;
    return subject->kind == SUBJECT_PROCESS ? ((const Process *)subject)->start_ticks : 0;
}

/* Returns false if the subject is not there, or has no sample yet, and when out of memory. */
static bool apply(Model *model, const StateRecord *record)
{
    Subject *subject = (Subject *)model_find(model, record->kind, record->key);

    return subject && estimator_started(&subject->estimator) &&
           start_ticks_of(subject) == record->start_ticks &&
           subject_restore(model, subject, record->estimator, record->history) == 0;
}

static int keep_waiting(State *state, const StateRecord *record)
{
    size_t key_size = strlen(record->key) + 1;
    CLEANUP(freep) Waiting *waiting = malloc(sizeof *waiting + key_size);
    History *history = waiting ? history_copy(record->history) : NULL;

    if (!history)
        return -ENOMEM;
    memcpy(waiting->key, record->key, key_size);
    waiting->estimator = *record->estimator;
    waiting->record =
        (StateRecord){ record->kind, waiting->key, record->start_ticks, &waiting->estimator, history };
    waiting->next = state->waiting;
    state->waiting = TAKE_POINTER(waiting);
    state->waiting_count++;
    return 0;
}

static void visit_record(const StateHeader *header, StateRecord *record, void *context)
{
    State *state = ((Restoration *)context)->state;
    Model *model = ((Restoration *)context)->model;
    bool same_boot = state->boot_id[0] && streq(state->boot_id, header->boot_id);

    if ((record->kind == SUBJECT_PROCESS || record->kind == SUBJECT_POOL) && !same_boot)
        return;

    /* Only the wall clock spans a reboot. If it has gone back, the file is taken to be fresh. */
    double shift =
        fmin(same_boot ? 0 : header->boot_unix_time - model->boot_unix_time, model->time - header->time);
    estimator_shift(record->estimator, shift);
    record->history->origin += shift;

    if (apply(model, record))
        return;

    /* A process that is not there has exited, unless memory was short. What has been away for as long as a
     * history reaches is not coming back. */
    bool may_come = (record->kind != SUBJECT_PROCESS || model->health.bound_hits[BOUND_MEMORY] > 0) &&
                    model->time - record->estimator->last_time < HISTORY_MAX_AGE_SECONDS;
    if (may_come && state->waiting_count < MAX_WAITING && keep_waiting(state, record) < 0)
        ((Restoration *)context)->error = -ENOMEM;
}

int state_restore(State *state, Model *model, const void *data, size_t length, Error *error)
{
    Restoration restoration = { state, model, 0 };

    state_done(state); /* of an earlier try */
    state->waiting_until = model->time + WAIT_SECONDS;
    int r = state_parse(data, length, visit_record, &restoration, error);
    return r == 0 && restoration.error < 0 ? error_set(error, restoration.error, "out of memory") : r;
}

static void drop_waiting(State *state, Waiting **link)
{
    Waiting *waiting = *link;

    *link = waiting->next;
    state->waiting_count--;
    free(waiting->record.history);
    free(waiting);
}

void state_restore_late(State *state, Model *model)
{
    for (Waiting **link = &state->waiting; *link;)
        if (apply(model, &(*link)->record) || model->time > state->waiting_until)
            drop_waiting(state, link);
        else
            link = &(*link)->next;
}

void state_visit_waiting(const State *state, AbsentVisitor *visit, void *context)
{
    for (const Waiting *waiting = state->waiting; waiting; waiting = waiting->next)
        visit(waiting->record.kind, waiting->key, waiting->record.history, context);
}

void state_done(State *state)
{
    while (state->waiting)
        drop_waiting(state, &state->waiting);
}

int state_encode(const State *state, const Model *model, Buffer *output)
{
    StateHeader header = { .time = model->time, .boot_unix_time = model->boot_unix_time };
    StateWriter writer;
    Subject *subject;
    CLEANUP(buffer_done) Buffer key = { 0 };

    memcpy(header.boot_id, state->boot_id, sizeof header.boot_id);
    state_writer_begin(&writer, &header, output);
    for (SubjectKind kind = 0; kind < SUBJECT_KIND_COUNT; kind++)
        SUBJECT_FOREACH (subject, model, kind) {
            if (!estimator_started(&subject->estimator))
                continue;
            buffer_clear(&key);
            subject_key(subject, &key);
            state_writer_add(&writer, &(StateRecord){ kind, buffer_text(&key), start_ticks_of(subject),
                                                      &subject->estimator, subject->history });
        }
    for (const Waiting *waiting = state->waiting; waiting; waiting = waiting->next)
        state_writer_add(&writer, &waiting->record);
    state_writer_end(&writer);
    return output->failed || key.failed ? -ENOMEM : 0;
}
