#include "base/log-queue.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <systemd/sd-journal.h>

#include "base/log.h"
#include "base/outbox.h"
#include "base/text.h"

enum {
    FLUSH_SECONDS = 1,
    MAX_FIELDS = 24,
    MESSAGE_SIZE = 2048,
    ENTRY_SIZE = 8192,
};

static Outbox *outbox; /* NULL if the log is a file, which has no reader to wait for */
static _Atomic uint64_t dropped_lines;
static _Atomic uint64_t untold_lines;

static bool write_all(const char *text, size_t length)
{
    while (length > 0) {
        ssize_t written = write(STDERR_FILENO, text, length);

        if (written > 0) {
            text += written;
            length -= (size_t)written;
        } else if (written < 0 && errno == EAGAIN && outbox) { /* another process has set O_NONBLOCK */
            (void)poll(&(struct pollfd){ STDERR_FILENO, POLLOUT, 0 }, 1, -1);
        } else {
            return false;
        }
    }
    return true;
}

static void tell_of_gap(uint64_t more)
{
    uint64_t count = atomic_exchange(&untold_lines, 0) + more;
    char text[128], line[LOG_LINE_SIZE];

    if (count == 0)
        return;
    snprintf(text, sizeof text, "dropped %" PRIu64 " %s that the log could not take", count,
             plural((double)count, "line", "lines"));
    if (!write_all(line, log_format(line, LOG_WARNING, text)))
        untold_lines += count;
}

static void write_line(const char *line, size_t length)
{
    tell_of_gap(0);
    if (!write_all(line, length)) {
        dropped_lines++;
        untold_lines++;
    }
}

/* "6\0MESSAGE=text\0NAME=value\0", where the first byte is the priority. */
static void send_entry(const char *entry, size_t length)
{
    struct iovec fields[MAX_FIELDS];
    char priority[] = "PRIORITY=0", line[LOG_LINE_SIZE];
    const char *first = entry + 2;
    int count = 0;

    priority[sizeof priority - 2] = entry[0];
    fields[count++] = (struct iovec){ priority, sizeof priority - 1 };
    for (const char *field = first; field < entry + length && count < MAX_FIELDS; field += strlen(field) + 1)
        fields[count++] = (struct iovec){ (char *)field, strlen(field) };
    if (sd_journal_sendv(fields, count) < 0)
        write_line(line, log_format(line, entry[0] - '0', first + strlen("MESSAGE=")));
}

/* A line ends in a newline, and an entry in a NUL. */
static void deliver(const char *message, size_t length)
{
    if (message[length - 1] == '\n')
        write_line(message, length);
    else
        send_entry(message, length);
}

static void enqueue(const char *message, size_t length)
{
    if (!outbox_put(outbox, message, length))
        dropped_lines++;
}

int log_queue_start(void)
{
    struct stat status;
    bool is_file = !log_is_journal() && fstat(STDERR_FILENO, &status) == 0 && S_ISREG(status.st_mode);
    int r = is_file ? 0 : outbox_new(deliver, tell_of_gap, &outbox);

    if (r == 0)
        log_set_sink(is_file ? write_line : enqueue);
    return r;
}

void log_queue_flush(void)
{
    if (outbox)
        outbox_flush(outbox, FLUSH_SECONDS);
}

uint64_t log_queue_dropped_lines(void)
{
    return dropped_lines;
}

/* Returns the new length. A field that does not fit is left out. */
static size_t append_field(char entry[static ENTRY_SIZE], size_t length, const char *name, const char *value)
{
    size_t size = (size_t)snprintf(entry + length, ENTRY_SIZE - length, "%s=%s", name, value) + 1;

    return size < ENTRY_SIZE - length ? length + size : length;
}

void log_queue_entry(int priority, const char *message, const LogField *fields, size_t count)
{
    char entry[ENTRY_SIZE] = { (char)('0' + priority) }, printable[MESSAGE_SIZE];

    if (!outbox || !log_is_journal()) {
        log_write(priority, "%s", message);
        return;
    }
    text_make_printable(printable, sizeof printable, message);
    size_t length = append_field(entry, 2, "MESSAGE", printable);
    for (size_t i = 0; i < count; i++)
        length = append_field(entry, length, fields[i].name, fields[i].value);
    enqueue(entry, length);
}
