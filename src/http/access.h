/* The certificate and the users that are in force, kept in step with --web.config.file and the files that it
 * names. */
#pragma once

#include "http/tls.h"

/* From `{ 0 }`, it lets everyone in over plain HTTP. */
typedef struct Access {
    const char *path;
    AccessSettings *settings;
    Tls *tls; /* NULL for plain HTTP, which holds until a restart */
    double checked_time;
    bool failed; /* the files are not what is in force */
    Error failure;
} Access;

/* The path may be NULL, and must outlive the object. Call access_done() whatever the result. */
int access_open(Access *access, const char *path, Error *error);
void access_done(Access *access);

/* Reads the files again, and logs the result. After a failure what was in force stays. */
void access_reload(Access *access);

/* The same, when a client comes, but at most once a second. Nobody asked for this one, and it may meet a file
 * that is half written, so it lifts no protection. */
void access_refresh(Access *access, double now);

/* NULL if no password is needed. */
const Accounts *access_accounts(const Access *access);
