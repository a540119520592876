/* Decides whether a request is answered at all, and what its sender may see. */
#pragma once

#include "http/access.h"
#include "http/members.h"
#include "http/passwords.h"
#include "procfs/hidepid.h"

/* What a reply may tell of, so that nobody is looked up in vain. */
typedef enum Secrecy {
    SECRECY_NONE,
    SECRECY_PROCESSES,
    SECRECY_STACKS,
} Secrecy;

typedef struct Gate {
    Model *model;
    Access *access;
    int event_fd;
    Passwords *passwords; /* NULL until one is needed */
    Members members;
    HidepidWatch hidepid;
} Gate;

/* Returns whether the request may go on, and if so sets its viewer. If not, it has been answered or
 * suspended. */
bool gate_admit(Gate *gate, Request *request, Secrecy secrecy, Outcome *ret);
