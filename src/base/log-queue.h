/* The daemon's log, which never waits for its reader. Lines for a pipe, a socket or a terminal go through a
 * thread, since O_NONBLOCK would also apply to the other processes that write there. Lines that find no room
 * or cannot be written are counted, and the log tells of them once it moves again. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Call after log_open(), and before any thread exists. Returns 0 or a negative errno. */
int log_queue_start(void);

/* Gives what is still queued a second to be read. */
void log_queue_flush(void);

uint64_t log_queue_dropped_lines(void);

typedef struct LogField {
    const char *name;
    const char *value;
} LogField;

/* An entry with these fields if the log is the journal, and otherwise a line. */
void log_queue_entry(int priority, const char *message, const LogField *fields, size_t count);
