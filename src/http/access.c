#include "http/access.h"

#include <errno.h>

#include "base/log.h"

#define REFRESH_SECONDS 1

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

/* Returns whether anything changed, or a negative errno. */
static int load(Access *access, bool asked, Error *error)
{
    CLEANUP(access_settings_freep) AccessSettings *settings = NULL;
    Tls *tls = NULL;
    int r = access_settings_load(access->path, &settings, error);

    if (r < 0 || (access->settings && settings->digest == access->settings->digest))
        return MIN(r, 0);
    if ((access->settings && (r = check_change(access, settings, asked, error)) < 0) ||
        (wants_tls(settings) && (r = tls_new(&settings->tls, &tls, error)) < 0))
        return error_prefix(error, r, "%s: ", access->path);
    access_done(access);
    access->settings = TAKE_POINTER(settings);
    access->tls = tls;
    return 1;
}

int access_open(Access *access, const char *path, Error *error)
{
    access->path = path;
    int r = path ? load(access, true, error) : 0;
    if (r > 0 && !access->tls && !access_accounts(access))
        log_warning("%s asks for neither TLS nor a password", path);
    return MIN(r, 0);
}

void access_done(Access *access)
{
    access_settings_free(TAKE_POINTER(access->settings));
    tls_unref(TAKE_POINTER(access->tls));
}

static void update(Access *access, bool asked)
{
    Error error;
    int r = access->path ? load(access, asked, &error) : 0;

    if (r > 0)
        log_info("reloaded %s", access->path);
    if (r < 0 && (asked || !access->failed || !streq(error.message, access->failure.message))) {
        log_error("%s; keeping the old certificates and users", error.message);
        access->failure = error;
    }
    access->failed = r < 0;
}

void access_reload(Access *access)
{
    update(access, true);
}

void access_refresh(Access *access, double now)
{
    if (now - access->checked_time < REFRESH_SECONDS)
        return;
    access->checked_time = now;
    update(access, false);
}

const Accounts *access_accounts(const Access *access)
{
    return access->settings && access->settings->accounts.count > 0 ? &access->settings->accounts : NULL;
}
