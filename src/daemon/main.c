#include <stdio.h>

#include "base/log-queue.h"
#include "base/log.h"
#include "base/notify.h"
#include "base/own-memory.h"
#include "config/user-check.h"
#include "daemon/manager.h"
#include "http/access.h"

enum {
    EXIT_USAGE = 2,
    USER_CHECK_SECONDS = 5,
};

static const char *describe_tls(const Access *web)
{
    if (!web->tls)
        return "no TLS";
    return web->settings->tls.client_auth == CLIENT_AUTH_REQUIRE_AND_VERIFY ? "TLS with verified clients"
                                                                            : "TLS";
}

static int check_config(const Options *options, Error *error)
{
    CLEANUP(settings_freep) Settings *settings = NULL;
    CLEANUP(access_done) Access web = { 0 };
    const char *path = options->config_path ? options->config_path : settings_default_path;
    int r = settings_load(options->config_path, &options->overrides, &settings, error);

    if (r < 0 || (r = access_open(&web, options->access_path, error)) < 0)
        return r;
    rules_check_users(settings->rules, USER_CHECK_SECONDS);
    printf("%s: %s\n", path,
           access(path, F_OK) == 0 ? "the settings are valid" : "absent, so the defaults apply");
    if (web.path)
        printf("%s: valid; TCP has %s, and %s\n", web.path, describe_tls(&web),
               access_accounts(&web) ? "needs a password" : "needs no password");
    return 0;
}

static int run(Options *options, Error *error)
{
    own_memory_tune();

    int r = manager_run(options, error);
    notify_flush();
    return r;
}

int main(int argc, char **argv)
{
    Options options;
    Error error;
    int r = 0;

    log_open("memmond");
    if (options_parse(argc, argv, &options, &error) < 0) {
        log_error("%s; see memmond --help", error.message);
        return EXIT_USAGE;
    }

    switch (options.action) {
    case ACTION_HELP:
        options_print_help();
        break;
    case ACTION_VERSION:
        puts(PACKAGE_STRING);
        break;
    case ACTION_CHECK_CONFIG:
        r = check_config(&options, &error);
        break;
    case ACTION_RUN:
        r = run(&options, &error);
        break;
    }
    if (r < 0)
        log_error("%s", error.message);
    log_queue_flush();
    return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
