/* The routes that read the history on disk. */
#pragma once

#include "history/store.h"
#include "http/tasks.h"

/* Returns whether the request is for one of them, and if so answers. */
bool past_reply(const Model *model, HistoryStore *store, Tasks *tasks, Request *request, Outcome *ret);
