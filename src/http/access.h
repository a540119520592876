/* The certificate and the users that are in force, kept in step with --web.config.file and the files that it
 * names. */
#pragma once

#include "base/worker.h"
#include "http/tls.h"

/* From `{ 0 }`, it lets everyone in over plain HTTP. */
typedef struct Access {
    const char *path;
    AccessSettings *settings;
    Tls *tls;         /* NULL for plain HTTP, which holds until a restart */
    Worker *worker;   /* set by whoever collects it, before any reading but the first */
    double read_time; /* when the latest reading began */
    bool reading;
    bool reload_wanted;
    bool failed; /* the files are not what is in force */
    Error failure;
} Access;

/* The path may be NULL, and must outlive the object. Call access_done() whatever the result. */
int access_open(Access *access, const char *path, Error *error);
void access_done(Access *access);

/* Has the files read again, and the result logged. It waits only a moment for that, as they may be on a
 * server. After a failure what was in force stays. */
void access_reload(Access *access);

/* The same, when a client comes, but at most once a second. Nobody asked for this one, and it may meet a file
 * that is half written, so it lifts no protection. Returns false while the client should wait for it. */
bool access_refresh(Access *access, double now);

/* Whether only those with a password or a verified certificate get in. */
bool access_verifies_clients(const Access *access);

/* NULL if no password is needed. */
const Accounts *access_accounts(const Access *access);
