#include "cli/command.h"

#include <assert.h>
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <stdio.h>

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/output/output.h"

static const Option output_option = { "output", "FORMAT", "table (the default), json or csv" };
static const Option url_option = { "url", "URL", "the daemon to ask: http://..., https://... or unix:PATH" };
static const Option help_option = { "help", NULL, "print this help" };

enum {
    MAX_OPTIONS = COMMAND_MAX_OPTIONS + 3,
    FIRST_OPTION_CODE = 256, /* above any short option */
    HELP_COLUMN = 25,
    MAX_LABEL_BYTES = 1024, /* far more than any label, and far less than the daemon allows a request */
};

/* A command's own options, in their order, and then the shared ones that it takes. */
typedef struct OptionSet {
    const Option *options[MAX_OPTIONS];
    const char *values[MAX_OPTIONS];
    int count;
    const char *repeated_option;
    const char *repeats[COMMAND_MAX_REPEATS];
    int repeat_count;
} OptionSet;

static OptionSet options_of(const Command *command)
{
    OptionSet set = { .repeated_option = command->repeated_option ?: "" };

    for (; set.count < COMMAND_MAX_OPTIONS && command->options[set.count].name; set.count++)
        set.options[set.count] = &command->options[set.count];
    if (command->prints_data)
        set.options[set.count++] = &output_option;
    if (command->asks_daemon)
        set.options[set.count++] = &url_option;
    set.options[set.count++] = &help_option;
    return set;
}

static const char *value_of(const OptionSet *set, const Option *option)
{
    for (int i = 0; i < set->count; i++)
        if (set->options[i] == option)
            return set->values[i];
    return NULL;
}

static int print_help(const Command *command, const OptionSet *set, Error *error)
{
    CLEANUP(buffer_done) Buffer text = { 0 };

    buffer_printf(&text, "Usage: memmon %s [OPTION]...%s%s\n%s.\n\nOptions:\n", command->name,
                  command->operands ? " " : "", command->operands ?: "", command->summary);
    for (int i = 0; i < set->count; i++) {
        const Option *option = set->options[i];
        buffer_printf(&text, "  --%s %-*s %s\n", option->name, HELP_COLUMN - (int)strlen(option->name) - 6,
                      option->value_name ?: "", option->help);
    }
    buffer_printf(&text, "\nExample:\n  %s\n", command->example);
    return output_flush(&text, error);
}

static int reject_option(const OptionSet *set, const char *argument, Error *error)
{
    char name[64];

    if (optopt >= FIRST_OPTION_CODE) {
        const Option *option = set->options[optopt - FIRST_OPTION_CODE];
        return option->value_name
                   ? error_set(error, -EINVAL, "--%s needs a value: %s", option->name, option->value_name)
                   : error_set(error, -EINVAL, "--%s takes no value", option->name);
    }
    if (optopt != 0)
        return error_set(error, -EINVAL, "unknown option \"-%c\"", optopt);

    argument += strspn(argument, "-");
    snprintf(name, sizeof name, "%.*s", (int)strcspn(argument, "="), argument);
    for (int i = 0; i < set->count; i++)
        if (text_resembles(name, set->options[i]->name))
            return error_set(error, -EINVAL, "unknown option \"--%s\" (did you mean \"--%s\"?)", name,
                             set->options[i]->name);
    return error_set(error, -EINVAL, "unknown option \"--%s\"", name);
}

/* Leaves `optind` at the first operand. */
static int parse_options(OptionSet *set, bool in_order, int argc, char **argv, Error *error)
{
    struct option table[MAX_OPTIONS + 1] = { 0 };

    for (int i = 0; i < set->count; i++)
        table[i] = (struct option){
            .name = set->options[i]->name,
            .has_arg = set->options[i]->value_name ? required_argument : no_argument,
            .val = FIRST_OPTION_CODE + i,
        };
    for (int code; (code = getopt_long(argc, argv, in_order ? "+:h" : ":h", table, NULL)) != -1;) {
        if (code == '?' || code == ':')
            return reject_option(set, argv[optind - 1], error);
        int index = code == 'h' ? set->count - 1 : code - FIRST_OPTION_CODE;
        if (optarg && !*optarg)
            return error_set(error, -EINVAL, "the value of --%s is empty", table[index].name);
        set->values[index] = optarg ?: "";
        if (!streq(table[index].name, set->repeated_option))
            continue;
        if (set->repeat_count == COMMAND_MAX_REPEATS)
            return error_set(error, -EINVAL, "--%s is given more than %d times", set->repeated_option,
                             COMMAND_MAX_REPEATS);
        set->repeats[set->repeat_count++] = optarg;
    }
    return 0;
}

int command_run(const Command *command, int argc, char **argv, Error *error)
{
    CLEANUP(client_freep) Client *client = NULL;
    OptionSet set = options_of(command);

    int r = parse_options(&set, command->runs_program, argc, argv, error);
    if (r < 0)
        return r;
    if (value_of(&set, &help_option))
        return print_help(command, &set, error);

    const char *format = value_of(&set, &output_option) ?: "table";
    Invocation invocation = {
        .command = command,
        .repeats = set.repeats,
        .repeat_count = set.repeat_count,
        .operands = argv + optind,
        .operand_count = argc - optind,
        .writer = writer_from_name(format),
        .url = value_of(&set, &url_option),
    };
    memcpy(invocation.values, set.values, sizeof invocation.values);
    if (invocation.operand_count < command->min_operands)
        return error_set(error, -EINVAL, "%s needs %s", command->name, command->operands);
    if (invocation.operand_count > command->max_operands)
        return error_set(error, -EINVAL, "unexpected argument \"%.80s\"",
                         invocation.operands[command->max_operands]);
    if (!invocation.writer)
        return error_set(error, -EINVAL, "--output takes table, json or csv, not \"%.80s\"", format);

    if (command->asks_daemon && (r = client_new(value_of(&set, &url_option), &client, error)) < 0)
        return r;
    invocation.client = client;
    r = command->run(&invocation, error);
    if (r >= 0 && client && client_withheld(client))
        log_warning("%s", client_withheld(client));
    return r;
}

const char *invocation_option(const Invocation *invocation, const char *name)
{
    const Option *options = invocation->command->options;
    int i = 0;

    while (i < COMMAND_MAX_OPTIONS && options[i].name && !streq(options[i].name, name))
        i++;
    assert(i < COMMAND_MAX_OPTIONS && options[i].name);
    return invocation->values[i];
}

static int parse_positive(const char *text)
{
    uint64_t value;

    return parse_unsigned(text, INT_MAX, &value) < 0 ? 0 : (int)value;
}

int invocation_count(const Invocation *invocation, const char *name, int *ret, Error *error)
{
    const char *text = invocation_option(invocation, name);
    int count = text ? parse_positive(text) : 0;

    if (text && count == 0)
        return error_set(error, -EINVAL, "--%s takes a whole number from 1 to %d, not \"%.80s\"", name,
                         INT_MAX, text);
    *ret = count;
    return 0;
}

int invocation_label(const Invocation *invocation, const char *name, const char **ret, Error *error)
{
    const char *text = invocation_option(invocation, name);

    if (text && strlen(text) > MAX_LABEL_BYTES)
        return error_set(error, -EINVAL, "the value of --%s is longer than %d bytes", name, MAX_LABEL_BYTES);
    *ret = text;
    return 0;
}

int invocation_pid(const Invocation *invocation, pid_t *ret, Error *error)
{
    pid_t pid = parse_positive(invocation->operands[0]);

    if (pid == 0)
        return error_set(error, -EINVAL, "\"%.80s\" is not a PID", invocation->operands[0]);
    *ret = pid;
    return 0;
}
