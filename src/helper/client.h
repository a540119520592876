/* Has the helper run an operation. Where there is no helper, the operation runs in this process, and reaches
 * as far as its user's own rights do. */
#pragma once

#include "helper/operation.h"

#define HELPER_SOCKET_NAME "helper.sock"

/* Call at most one of these, before there are threads. The socket in the folder may come and go. */
void helper_use_folder(const char *runtime_directory);
void helper_use_socket(int fd);

/* Whether there was a helper at the latest look. It costs nothing, on any thread. */
bool helper_is_present(void);

/* Looks again, without waking the helper. */
void helper_look(void);

/* Says that nobody is left at the other end of the socket that was given. */
void helper_lose_socket(void);

/* Returns what the operation does, or -EAGAIN if the helper is busy or has died. It may hang for as long as
 * the operation, so never call it on the event loop. */
int helper_call(const HelperOperation *operation, HelperCall *call);
