#include "daemon/options.h"

#include <errno.h>
#include <stdio.h>

#include "base/log.h"
#include "base/text.h"

#define CONTAINER_LOGS_PATH "/var/log/containers"

typedef struct Flag {
    const char *name;
    const char *value_name; /* NULL if it takes none */
    const char *help;
    int (*override)(Overrides *overrides, const char *text, Error *error);
    size_t path_offset; /* of a string in Options */
    Action action;
} Flag;

static int set_log_level(UNUSED Overrides *overrides, const char *text, Error *error)
{
    if (log_set_level(text) < 0)
        return error_set(error, -EINVAL, "\"%.80s\" is not error, warning, info or debug", text);
    return 0;
}

static const Flag flags[] = {
    { "--config.file", "FILE", "settings (" SYSCONFDIR "/memmond/memmond.yml, if it exists)",
      .path_offset = offsetof(Options, config_path) },
    { "--web.listen-address", "HOST:PORT", "repeatable; port 0 picks one (" DEFAULT_LISTEN_ADDRESS ")",
      .override = overrides_add_listen_address },
    { "--web.config.file", "FILE", "TLS and passwords, as for Prometheus's exporters (none)",
      .path_offset = offsetof(Options, access_path) },
    { "--interval", "DURATION", "time between polls (1s)", .override = overrides_set_interval },
    { "--max-interval", "DURATION", "time between reads of a process that does not change (5s)",
      .override = overrides_set_max_interval },
    { "--runtime-dir", "DIR", "for the Unix sockets (/run/memmond, or under XDG_RUNTIME_DIR)",
      .path_offset = offsetof(Options, runtime_directory) },
    { "--state-dir", "DIR", "for the history and incidents (STATE_DIRECTORY, or under XDG_STATE_HOME)",
      .path_offset = offsetof(Options, state_directory) },
    { "--user", "NAME|UID", "whom to become if root starts it (memmond, or an ID of no account)",
      .path_offset = offsetof(Options, user) },
    { "--path.procfs", "DIR", "where proc is mounted (/proc)",
      .path_offset = offsetof(Options, procfs_path) },
    { "--path.cgroupfs", "DIR", "where cgroups are mounted (found in mountinfo)",
      .path_offset = offsetof(Options, cgroupfs_path) },
    { "--path.container-logs", "DIR", "the kubelet's links, which name pods (" CONTAINER_LOGS_PATH ")",
      .path_offset = offsetof(Options, container_logs_path) },
    { "--follow", "PID", "track only this process's descendants, as memmon run does",
      .override = overrides_set_follow },
    { "--log.level", "LEVEL", "error, warning, info or debug (info)", .override = set_log_level },
    { "--check-config", NULL, "check the settings and exit", .action = ACTION_CHECK_CONFIG },
    { "--version", NULL, "print the version and exit", .action = ACTION_VERSION },
    { "--help", NULL, "print this and exit", .action = ACTION_HELP },
};

void options_print_help(void)
{
    printf("Usage: memmond [FLAG...]\n\n"
           "Watches the memory of every process, and serves it as Prometheus text and JSON.\n\n");
    for (const Flag *flag = flags; flag < flags + ARRAY_SIZE(flags); flag++)
        printf("  %s %-*s %s\n", flag->name, 30 - (int)strlen(flag->name),
               flag->value_name ? flag->value_name : "", flag->help);
    printf("\nFlags win over the settings file. SIGHUP reloads it. See memmond(8).\n");
}

/* No abbreviations, unlike getopt_long(): a new flag would break the scripts that used one. */
static const Flag *find_flag(const char *argument, Error *error)
{
    const Flag *similar = NULL;
    char name[64];

    snprintf(name, sizeof name, "%.*s", (int)strcspn(argument, "="), argument);
    for (const Flag *flag = flags; flag < flags + ARRAY_SIZE(flags); flag++) {
        if (streq(flag->name, streq(name, "-h") ? "--help" : name))
            return flag;
        if (text_resembles(name, flag->name))
            similar = flag;
    }
    if (similar)
        error_set(error, -EINVAL, "unknown flag %s (did you mean %s?)", name, similar->name);
    else
        error_set(error, -EINVAL, "%s %s", name[0] == '-' ? "unknown flag" : "unexpected argument", name);
    return NULL;
}

static int apply_flag(Options *options, const Flag *flag, const char *value, Error *error)
{
    if (!flag->value_name) {
        options->action = flag->action;
        return value ? error_set(error, -EINVAL, "%s takes no value", flag->name) : 0;
    }
    if (!value || !value[0])
        return error_set(error, -EINVAL, "%s needs a value: %s", flag->name, flag->value_name);
    if (!flag->override) {
        memcpy((char *)options + flag->path_offset, &value, sizeof value);
        return 0;
    }
    int r = flag->override(&options->overrides, value, error);
    return r < 0 ? error_prefix(error, r, "%s: ", flag->name) : 0;
}

int options_parse(int argc, char **argv, Options *ret, Error *error)
{
    Options options = { .procfs_path = "/proc", .container_logs_path = CONTAINER_LOGS_PATH };

    for (int i = 1; i < argc; i++) {
        const Flag *flag = find_flag(argv[i], error);
        if (!flag)
            return -EINVAL;

        const char *equals = strchr(argv[i], '=');
        const char *value = equals ? equals + 1 : flag->value_name && i + 1 < argc ? argv[++i] : NULL;
        int r = apply_flag(&options, flag, value, error);
        if (r < 0)
            return r;
    }
    if (overrides_check(&options.overrides, error) < 0)
        return -EINVAL;
    *ret = options;
    return 0;
}
