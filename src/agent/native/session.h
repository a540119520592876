/* One process's profile: its table, and the private state that goes with it. The kernel wipes the Session in
 * a forked child, however it was forked, and the child starts its own before fork() returns, since after that
 * it may forbid the system calls. Only session_enter() and session_fit_limits() keep errno. */
#pragma once

#include "agent/common/live.h"
#include "agent/native/stack.h"

typedef struct Session {
    int status;          /* private */
    uint32_t gate;       /* who is using the table */
    uint32_t generation; /* rises when the table is replaced by an empty one */
    Table *table;        /* its address stays mapped for good */
    uint64_t daemon;     /* the identity of the one that has the table, or 0 */
    int64_t checked_second;
    ModuleIndex *modules;
    Live *live;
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

/* Opens the session, or makes a copy of the table of one that is open. Either is offered to the daemon in
 * that folder, and its descriptor returned; or else a negative errno. */
int session_attach(const char *folder, uint64_t sample_bytes);

/* Lets go of the table. */
void session_detach(void);

/* Whether memmon has brought the agent in, or a parent of this process. */
bool session_came_late(void);

/* Whether memmon run has started this process, or a parent of it. */
bool session_is_under_run(void);

/* Has each child of fork() open a session. Call once, where the host's calls reach the agent. */
void session_follow_forks(void);
