/* One line on standard error per message, with a priority prefix when that is the journal. */
#pragma once

#include <stdbool.h>
#include <syslog.h>

#include "base/macros.h"

enum {
    LOG_TEXT_SIZE = 1024,
    LOG_LINE_SIZE = LOG_TEXT_SIZE + 64,
};

void log_open(const char *program);

bool log_is_journal(void);

/* Sends finished lines there instead, from whichever thread logs. Set it before there are others. */
typedef void LogSink(const char *line, size_t length);
void log_set_sink(LogSink *sink);

/* What log_write() would write, with its newline. Returns the length. */
size_t log_format(char line[static LOG_LINE_SIZE], int priority, const char *text);

/* Accepts error, warning (or warn), info and debug. Returns -EINVAL for anything else. */
int log_set_level(const char *name);

/* Control characters are escaped, so arguments may come from other processes. Never allocates. */
void log_write(int priority, const char *format, ...) PRINTF_LIKE(2, 3);

#define log_error(...) log_write(LOG_ERR, __VA_ARGS__)
#define log_warning(...) log_write(LOG_WARNING, __VA_ARGS__)
#define log_info(...) log_write(LOG_INFO, __VA_ARGS__)
#define log_debug(...) log_write(LOG_DEBUG, __VA_ARGS__)
