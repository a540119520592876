#include "base/notify.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <systemd/sd-daemon.h>

#include "base/error.h"
#include "base/outbox.h"

enum {
    /* Longer than for the log, since an agent's table that is not handed over is lost. */
    FLUSH_SECONDS = 5,
    SHORTAGE_PAUSE_US = 100000,
};

typedef struct Notification {
    int fd; /* a copy of its own, or -1 */
    char state[124];
} Notification;

static Outbox *outbox;

static void deliver(const char *message, size_t length)
{
    Notification notification;

    memcpy(&notification, message, length);
    while (error_is_shortage(
        sd_pid_notify_with_fds(0, false, notification.state, &notification.fd, notification.fd >= 0)))
        usleep(SHORTAGE_PAUSE_US);
    closep(&notification.fd);
}

static bool enqueue(const Notification *notification)
{
    return outbox_put(outbox, notification, offsetof(Notification, state) + strlen(notification->state) + 1);
}

int notify_start(void)
{
    return getenv("NOTIFY_SOCKET") ? outbox_new(deliver, NULL, &outbox) : 0;
}

void notify_flush(void)
{
    if (outbox)
        outbox_flush(outbox, FLUSH_SECONDS);
}

void notify_send(const char *format, ...)
{
    Notification notification = { .fd = -1 };
    va_list arguments;

    if (!outbox)
        return;
    va_start(arguments, format);
    vsnprintf(notification.state, sizeof notification.state, format, arguments);
    va_end(arguments);
    enqueue(&notification);
}

int notify_send_descriptor(const char *state, int fd)
{
    if (!outbox)
        return 0;

    Notification notification = { .fd = fcntl(fd, F_DUPFD_CLOEXEC, 0) };
    if (notification.fd < 0)
        return -errno;
    snprintf(notification.state, sizeof notification.state, "%s", state);
    if (enqueue(&notification))
        return 0;
    close(notification.fd);
    return -ENOBUFS;
}
