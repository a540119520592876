/* The JSON routes for subjects. */
#pragma once

#include "http/request.h"
#include "model/model.h"

#define API_PREFIX "/api/v1/"

/* Takes the kind of subject and its key. */
#define NO_AGENT_SENTENCE "The %s %s has no agent; start it with LD_PRELOAD=libmemmon.so."

/* For any path that starts with API_PREFIX. */
Outcome api_reply(const Model *model, Request *request);

/* Returns the subject, or answers with an error and returns NULL. */
const Subject *api_find(const Model *model, Connection *connection, SubjectKind kind, const char *key,
                        Outcome *ret_outcome);
