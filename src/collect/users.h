/* Keeps the model's user names. They come from NSS, which may wait on a directory server, so the worker
 * looks them up. */
#pragma once

#include "collect/worker.h"
#include "model/model.h"

/* Starts a look-up unless the name is fresh. Returns whether an answer, perhaps "no name", is at hand. */
bool users_request(Model *model, Worker *worker, uid_t uid);
