/* memmon, the command line. It picks a command from the table, and reports how that ended. */

#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <stdio.h>

#include "base/log.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/output/output.h"

static const Command *const commands[] = {
    &list_command,    &top_command,       &alerts_command,  &why_command,     &show_command,
    &watch_command,   &attach_command,    &detach_command,  &heap_command,    &sampling_command,
    &collect_command, &incidents_command, &history_command, &compare_command, &advise_command,
    &notify_command,  &run_command,       &diff_command,    &replay_command,  &sizeof_command,
    &eat_command,     &doctor_command,
};

static int print_help(Error *error)
{
    CLEANUP(buffer_done) Buffer text = { 0 };

    buffer_append_text(&text, "Usage: memmon COMMAND [OPTION]... [ARGUMENT]...\n"
                              "Show who holds this host's memory, as memmond sees it.\n\nCommands:\n");
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
        buffer_printf(&text, "  %s %-*s %s\n", commands[i]->name, 18 - (int)strlen(commands[i]->name),
                      commands[i]->operands ?: "", commands[i]->summary);
    buffer_printf(&text,
                  "\nOptions:\n"
                  "  --help        print this help; after a command, print that command's\n"
                  "  --version     print the version\n"
                  "\nExample:\n  %s\n",
                  commands[0]->example);
    return output_flush(&text, error);
}

static int print_version(Error *error)
{
    CLEANUP(buffer_done) Buffer text = { 0 };

    buffer_append_text(&text, "memmon " PACKAGE_VERSION "\n");
    return output_flush(&text, error);
}

static const Command *find_command(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
        if (streq(commands[i]->name, name))
            return commands[i];
    return NULL;
}

static int run_without_command(const char *word, Error *error)
{
    if (!word)
        return error_set(error, -EINVAL, "name a command, such as \"%s\"", commands[0]->name);
    if (streq(word, "--help") || streq(word, "-h") || streq(word, "help"))
        return print_help(error);
    if (streq(word, "--version"))
        return print_version(error);
    if (word[0] == '-')
        return error_set(error, -EINVAL, "expected a command before \"%.80s\"", word);
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
        if (text_resembles(word, commands[i]->name))
            return error_set(error, -EINVAL, "unknown command \"%.80s\" (did you mean \"%s\"?)", word,
                             commands[i]->name);
    return error_set(error, -EINVAL, "unknown command \"%.80s\"", word);
}

int main(int argc, char **argv)
{
    const char *word = argc > 1 ? argv[1] : NULL;
    const Command *command = word ? find_command(word) : NULL;
    Error error;

    log_open("memmon");

    /* A socket would take the closed descriptor's number, and the output would go to the daemon. */
    if (fcntl(STDOUT_FILENO, F_GETFD) < 0 && !(command && command->runs_program)) {
        log_error("standard output is closed");
        return EXIT_FAILURE;
    }

    /* Names are UTF-8 whatever the user's locale is, and wcwidth() has to measure them so. */
    if (!setlocale(LC_CTYPE, "C.UTF-8"))
        setlocale(LC_CTYPE, "");

    int r = command ? command_run(command, argc - 1, argv + 1, &error) : run_without_command(word, &error);
    if (r >= 0)
        return r;
    log_error("%s", error.message);
    if (r != -EINVAL)
        return EXIT_FAILURE;
    fprintf(stderr, "Try \"memmon %s%s--help\".\n", command ? command->name : "", command ? " " : "");
    return EXIT_USAGE;
}
