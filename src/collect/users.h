/* Keeps the model's user names. They come from NSS, which may wait on a directory server, so the worker
 * looks them up. */
#pragma once

#include "base/worker.h"
#include "model/model.h"

/* Starts a look-up unless the name is fresh. */
void users_request(Model *model, Worker *worker, uid_t uid);

/* For worker threads only. Leaves `ret` alone if the user has no name. Fails only for a shortage. */
int user_look_up(uid_t uid, char ret[static USER_NAME_SIZE]);
