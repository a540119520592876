/* One process's profile: its table, and the private state that goes with it. The kernel wipes all this in a
 * forked child, however it was forked, and the child starts its own before fork() returns, since after that
 * it may forbid the system calls. Only session_enter() and session_fit_limits() keep errno. */
#pragma once

#include "agent/native/live.h"
#include "agent/native/stack.h"

typedef struct Session {
    int status;    /* private */
    uint32_t gate; /* with MEMMON_RECONNECT, who is using the table */
    Table *table;
    uint64_t daemon; /* the identity of the one that has the table, or 0 */
    int64_t checked_second;
    ModuleIndex modules;
    Live live; /* last, since its memory goes on */
} Session;

/* Reads the settings and opens the first session, once. False if it is too early in the process's life for
 * that, or another thread is at it. The caller must be marked busy. */
bool session_start(void);

/* False if this process will never have a table. A child without one yet has its parent's settings. */
bool session_read_control(TableControl *ret_control);

/* For the host's own requests. It opens the session if no fork handler has, as after a bare clone(). Returns
 * 0 or a negative errno. */
int session_get(Session **ret_session);

/* NULL unless it is open. */
Session *session_peek(void);

/* Any writing to the table goes between these. */
Table *session_enter(Session *session);
void session_leave(Session *session);

/* With MEMMON_RECONNECT, looks for a new daemon now and then. Call while not entered. */
void session_reconnect_if_due(Session *session);

/* Gives back address space after the host has changed its limits. */
void session_fit_limits(void);

/* Differs for each call, also between the children of one parent. */
uint64_t session_seed(void);
