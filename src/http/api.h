/* The JSON routes for subjects. */
#pragma once

#include "base/error.h"
#include "http/request.h"
#include "model/model.h"
#include "model/profile.h"
#include "runtime/info.h"

#define API_PREFIX "/api/v1/"

/* For any path that starts with API_PREFIX. */
Outcome api_reply(const Model *model, Request *request);

/* Returns the subject if the viewer may see it, or answers with an error and returns NULL. */
const Subject *api_find(const Model *model, const Request *request, SubjectKind kind, const char *key,
                        Outcome *ret_outcome);

/* Likewise by the parameters, which may hold all of its labels, though those that identify it are enough. */
const Subject *api_find_by_labels(const Model *model, const Request *request, SubjectKind kind,
                                  Outcome *ret_outcome);

/* Reads the parameter "agent" into a bit for each AgentKind; without it, all. */
int api_parse_agents(const Request *request, unsigned *ret, Error *error);

/* Each leaves its value alone if the parameter of that name is absent. */
int api_parse_limit(const Request *request, size_t *limit, Error *error);
int api_parse_view(const Request *request, HeapView *view, Error *error);

/* In Unix seconds. It leaves the value alone if the parameter is not there. */
int api_parse_time(const Request *request, const char *name, double *seconds, Error *error);
