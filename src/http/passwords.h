/* Basic authentication. bcrypt is slow on purpose, so it runs on a thread, one check at a time, while the
 * request is suspended. A password that was right is remembered for that client's address, and costs nothing
 * more. */
#pragma once

#include "config/access.h"
#include "http/request.h"
#include "model/health.h"

typedef struct Passwords Passwords;

/* The eventfd is added to whenever a check has ended. */
Passwords *passwords_new(Health *health, int event_fd);
void passwords_free(Passwords *passwords);

/* Returns whether the request may go on. If not, it has been answered or suspended. */
bool passwords_admit(Passwords *passwords, const Accounts *accounts, const Request *request, Outcome *ret);

/* While this is true, call passwords_resume() often: nothing tells of the end of a rest. */
bool passwords_are_waiting(const Passwords *passwords);

/* Resumes the requests that have their verdict, or with INFINITY all. Returns whether there were any. */
bool passwords_resume(Passwords *passwords, double now);

void passwords_forget(Passwords *passwords, const Connection *connection);
