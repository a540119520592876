#include "http/access.h"

#include <errno.h>

#include "base/clock.h"
#include "base/log.h"

#define REFRESH_SECONDS 1
#define PATIENCE_SECONDS 0.25

typedef struct Reading {
    Job job;
    Access *access; /* for finish_reading() alone */
    const char *path;
    bool asked;
    AccessSettings *settings;
    int result;
    Error error;
} Reading;

static bool wants_tls(const AccessSettings *settings)
{
    return pem_is_given(&settings->tls.certificate);
}

static int check_change(const Access *access, const AccessSettings *new, bool asked, Error *error)
{
    const AccessSettings *old = access->settings;

    if (wants_tls(new) != wants_tls(old))
        return error_set(error, -EPERM, "switching TLS %s takes a restart", wants_tls(new) ? "on" : "off");
    if (!asked && old->accounts.count > 0 && new->accounts.count == 0)
        return error_set(error, -EPERM, "removing the last user takes a reload");
    if (!asked &&
        ((old->tls.client_auth != CLIENT_AUTH_NONE && new->tls.client_auth != old->tls.client_auth) ||
         (old->tls.allowed_names.given && !new->tls.allowed_names.given)))
        return error_set(error, -EPERM, "changing what is asked of clients' certificates takes a reload");
    return 0;
}

static void run_reading(Job *job)
{
    Reading *reading = (Reading *)job;

    reading->result = access_settings_load(reading->path, &reading->settings, &reading->error);
}

static void release_reading(Job *job)
{
    access_settings_free(((Reading *)job)->settings);
}

/* Returns whether anything changed, or a negative errno. */
static int apply(Access *access, Reading *reading)
{
    const AccessSettings *settings = reading->settings;
    Tls *tls = NULL;
    int r = reading->result;

    if (r < 0 || (access->settings && settings->digest == access->settings->digest))
        return MIN(r, 0);
    if ((access->settings && (r = check_change(access, settings, reading->asked, &reading->error)) < 0) ||
        (wants_tls(settings) && (r = tls_new(&settings->tls, &tls, &reading->error)) < 0))
        return error_prefix(&reading->error, r, "%s: ", access->path);
    access_done(access);
    access->settings = TAKE_POINTER(reading->settings);
    access->tls = tls;
    return 1;
}

int access_open(Access *access, const char *path, Error *error)
{
    Reading reading = { .path = access->path = path };

    if (!path)
        return 0;
    run_reading(&reading.job);
    int r = apply(access, &reading);
    release_reading(&reading.job);
    if (r < 0)
        *error = reading.error;
    else if (!access->tls && !access_accounts(access))
        log_warning("%s asks for neither TLS nor a password", path);
    return MIN(r, 0);
}

void access_done(Access *access)
{
    access_settings_free(TAKE_POINTER(access->settings));
    tls_unref(TAKE_POINTER(access->tls));
}

static void start_reading(Access *access, double now);

static void finish_reading(Job *job)
{
    Reading *reading = (Reading *)job;
    Access *access = reading->access;
    int r = apply(access, reading);

    if (r > 0)
        log_info("reloaded %s", access->path);
    if (r < 0 &&
        (reading->asked || !access->failed || !streq(reading->error.message, access->failure.message))) {
        log_error("%s; keeping the old certificates and users", reading->error.message);
        access->failure = reading->error;
    }
    access->failed = r < 0;
    access->reading = false;
    if (access->reload_wanted)
        start_reading(access, clock_since_boot());
}

static void start_reading(Access *access, double now)
{
    Reading *reading = access->path && !access->reading ? malloc(sizeof *reading) : NULL;

    if (!reading)
        return;
    *reading = (Reading){ { run_reading, finish_reading, release_reading, NULL },
                          access,
                          access->path,
                          .asked = access->reload_wanted };
    access->reload_wanted = false;
    access->reading = true;
    access->read_time = now;
    worker_submit(access->worker, &reading->job);
}

void access_reload(Access *access)
{
    access->reload_wanted = true;
    start_reading(access, clock_since_boot());
    /* So that the log and the metric have the result by the time that the reload is reported as done. */
    if (access->reading)
        worker_collect_all(access->worker, PATIENCE_SECONDS);
}

bool access_refresh(Access *access, double now)
{
    if (now - access->read_time >= REFRESH_SECONDS)
        start_reading(access, now);
    return !access->reading || now - access->read_time >= PATIENCE_SECONDS;
}

bool access_verifies_clients(const Access *access)
{
    return access_accounts(access) ||
           (access->tls && access->settings->tls.client_auth == CLIENT_AUTH_REQUIRE_AND_VERIFY);
}

const Accounts *access_accounts(const Access *access)
{
    return access->settings && access->settings->accounts.count > 0 ? &access->settings->accounts : NULL;
}
