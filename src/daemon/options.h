/* memmond's command line. */
#pragma once

#include "config/settings.h"

typedef enum Action {
    ACTION_RUN,
    ACTION_CHECK_CONFIG,
    ACTION_HELP,
    ACTION_VERSION,
} Action;

/* The strings point into argv, and are NULL where the default applies. */
typedef struct Options {
    Action action;
    const char *config_path;
    const char *access_path;
    const char *runtime_directory;
    const char *state_directory;
    const char *procfs_path;
    const char *cgroupfs_path;
    const char *container_logs_path;
    const char *user;
    Overrides overrides;
} Options;

int options_parse(int argc, char **argv, Options *ret, Error *error);
void options_print_help(void);
