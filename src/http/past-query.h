/* Reads a question to the history from a request's path and parameters. */
#pragma once

#include "history/query.h"
#include "http/request.h"

/* The texts of the query point into the request, or to `name`. */
typedef struct PastQuestion {
    HistoryAnswer *answer;
    HistoryQuery query;
    char name[128];
} PastQuestion;

bool past_is_asked(const Request *request);

/* Returns 0, or -EINVAL and a sentence. */
int past_parse(const Model *model, const Request *request, PastQuestion *ret, Error *error);
