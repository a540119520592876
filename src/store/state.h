/* Moves estimators and histories between the model and the bytes of a state file. Start from `{ 0 }`. */
#pragma once

#include "model/model.h"
#include "store/format.h"

typedef struct Waiting Waiting;

typedef struct State {
    char boot_id[BOOT_ID_LENGTH + 1];
    Waiting *waiting; /* saved groups, cgroups and pools that have not appeared yet, as after a reboot */
    size_t waiting_count;
    double waiting_until;
} State;

void state_done(State *state);

/* Call after the first poll. Errors are those of state_parse(); after -ENOMEM it may be called again. */
int state_restore(State *state, Model *model, const void *data, size_t length, Error *error);

/* Call after each later poll. */
void state_restore_late(State *state, Model *model);

/* Returns 0 or -ENOMEM. */
int state_encode(const State *state, const Model *model, Buffer *output);

typedef void AbsentVisitor(SubjectKind kind, const char *key, const History *history, void *context);
void state_visit_waiting(const State *state, AbsentVisitor *visit, void *context);
