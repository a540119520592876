#include "base/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/text.h"

static const char *program_name = "memmond";
static int max_priority = LOG_INFO;
static bool to_journal;
static LogSink *line_sink;

/* JOURNAL_STREAM is inherited by redirected children too, so its presence proves nothing. */
static bool stderr_is_journal(void)
{
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat status;
    char ours[48];

    if (!stream || fstat(STDERR_FILENO, &status) < 0)
        return false;
    snprintf(ours, sizeof ours, "%llu:%llu", (unsigned long long)status.st_dev,
             (unsigned long long)status.st_ino);
    return streq(stream, ours);
}

void log_open(const char *program)
{
    program_name = program;
    to_journal = stderr_is_journal();
}

bool log_is_journal(void)
{
    return to_journal;
}

void log_set_sink(LogSink *sink)
{
    line_sink = sink;
}

int log_set_level(const char *name)
{
    if (streq(name, "error"))
        max_priority = LOG_ERR;
    else if (streq(name, "warning") || streq(name, "warn"))
        max_priority = LOG_NOTICE; /* which alerts are logged at */
    else if (streq(name, "info"))
        max_priority = LOG_INFO;
    else if (streq(name, "debug"))
        max_priority = LOG_DEBUG;
    else
        return -EINVAL;
    return 0;
}

size_t log_format(char line[static LOG_LINE_SIZE], int priority, const char *text)
{
    char printable[LOG_TEXT_SIZE];

    text_make_printable(printable, sizeof printable, text);
    if (to_journal)
        snprintf(line, LOG_LINE_SIZE, "<%d>%s\n", priority, printable);
    else
        snprintf(line, LOG_LINE_SIZE, "%.40s: %s%s\n", program_name,
                 priority == LOG_WARNING ? "warning: " : "", printable);
    return strlen(line);
}

void log_write(int priority, const char *format, ...)
{
    char text[LOG_TEXT_SIZE], line[LOG_LINE_SIZE];
    va_list arguments;

    if (priority > max_priority)
        return;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    size_t length = log_format(line, priority, text);
    if (line_sink)
        line_sink(line, length);
    else
        fputs(line, stderr);
}
