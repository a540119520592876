/* The JSON routes. */
#pragma once

#include "http/reply.h"
#include "model/model.h"

#define API_PREFIX "/api/v1/"

/* `path` is what follows API_PREFIX. */
Outcome api_reply(const Model *model, Connection *connection, const char *method, const char *path);
