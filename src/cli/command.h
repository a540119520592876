/* What a command declares, and its parsed command line. The declaration also gives its --help. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "cli/client/client.h"
#include "cli/output/writer.h"

enum {
    EXIT_USAGE = 2,
    COMMAND_MAX_OPTIONS = 12,
    COMMAND_MAX_REPEATS = 100,
};

typedef struct Option {
    const char *name;
    const char *value_name; /* NULL for a switch */
    const char *help;
} Option;

typedef struct Invocation Invocation;

typedef struct Command {
    const char *name;
    const char *operands; /* for the usage line; NULL if there are none */
    int min_operands;
    int max_operands;
    const char *summary;
    const char *example;
    bool prints_data;  /* takes --output */
    bool asks_daemon;  /* takes --url */
    bool runs_program; /* its operands are an argv, so options end at the first */
    Option options[COMMAND_MAX_OPTIONS];
    const char *repeated_option; /* the name of one whose values all count, or NULL */

    /* Returns memmon's exit status, or a negative errno with `error` set. -EINVAL means wrong usage, and
     * nothing else. */
    int (*run)(const Invocation *invocation, Error *error);
} Command;

struct Invocation {
    const Command *command;
    const char *values[COMMAND_MAX_OPTIONS];
    const char *const *repeats; /* the values of the repeated option */
    int repeat_count;
    char **operands;
    int operand_count;
    const Writer *writer; /* if the command prints data */
    Client *client;       /* if it asks a daemon */
    const char *url;      /* the value of --url, or NULL */
};

extern const Command advise_command, alerts_command, compare_command, history_command, notify_command,
    attach_command, collect_command, detach_command, diff_command, doctor_command, eat_command, heap_command,
    incidents_command, list_command, replay_command, run_command, sampling_command, show_command,
    sizeof_command, top_command, watch_command, why_command;

/* Parses the arguments, of which argv[0] is the command's name, and runs it or prints its help. */
int command_run(const Command *command, int argc, char **argv, Error *error);

/* Returns the value of one of the command's options: "" for a switch, and NULL if it was not given. */
const char *invocation_option(const Invocation *invocation, const char *name);

/* A whole number from 1 to INT_MAX. An option that was not given reads as 0. */
int invocation_count(const Invocation *invocation, const char *name, int *ret, Error *error);

/* The value of a label, such as a group's name; NULL if the option was not given. */
int invocation_label(const Invocation *invocation, const char *name, const char **ret, Error *error);

/* The first operand, as a PID. */
int invocation_pid(const Invocation *invocation, pid_t *ret, Error *error);
