#include "agent/jvm/options.h"

#include <stdio.h>
#include <string.h>

#include "agent/common/tuning.h"

enum {
    OPTION_SIZE = 256,
    SHOWN_BYTES = 80, /* of a bad option */
};

/* Returns NULL if the option has another name. */
static const char *value_of(const char *option, const char *name)
{
    size_t length = strlen(name);

    return strncmp(option, name, length) == 0 && option[length] == '=' ? option + length + 1 : NULL;
}

/* Returns what is wrong, or NULL. */
static const char *apply(const char *option, const char *folder, AgentOptions *options)
{
    const char *sample_bytes = value_of(option, "sample_bytes"), *garbage = value_of(option, "garbage"),
               *runtime_dir = value_of(option, "runtime_dir");

    if (sample_bytes) {
        TableControl control = options->control;

        control.enabled = true;
        if (!tuning_read_sample_bytes(sample_bytes, &control))
            return "expected \"off\", or a size up to 4G such as 512K";
        options->control = control;
        return NULL;
    }
    if (garbage)
        return tuning_read_garbage(garbage, &options->control) ? NULL : "expected a number from 0 to 4096";
    if (runtime_dir) {
        DaemonAddresses daemon;

        if (runtime_dir[0] == '\0' || !handover_choose_daemon(folder, runtime_dir, &daemon))
            return "expected a folder of 1 to 90 bytes";
        options->daemon = daemon;
        return NULL;
    }

    /* jcmd drops everything from the first equals sign on, unless it sees quotes itself. */
    return strchr(option, '=')
               ? "the options are sample_bytes, garbage and runtime_dir"
               : "expected NAME=VALUE; jcmd needs two pairs of quotes, as in '\"garbage=200\"'";
}

static void describe(char *option, const char *cause, char problem[static OPTIONS_PROBLEM_SIZE])
{
    for (char *next = option; *next != '\0'; next++)
        if (*next < ' ' || *next > '~')
            *next = '?';
    snprintf(problem, OPTIONS_PROBLEM_SIZE, "bad option \"%.*s\": %s", SHOWN_BYTES, option, cause);
}

bool options_read(const char *text, const char *folder, AgentOptions *options,
                  char problem[static OPTIONS_PROBLEM_SIZE])
{
    bool good = true;

    while (text && *(text += strspn(text, ",")) != '\0') {
        size_t length = strcspn(text, ",");
        char option[OPTION_SIZE] = "";

        memcpy(option, text, length < sizeof(option) ? length : sizeof(option) - 1);
        const char *cause =
            length < sizeof(option) ? apply(option, folder, options) : "longer than 255 bytes";
        if (cause && good)
            describe(option, cause, problem);
        good = good && !cause;
        text += length;
    }
    return good;
}
