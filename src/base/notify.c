#include "base/notify.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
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
static int connected_fd = -1;

void notify_connect(void)
{
    const char *path = getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = { .sun_family = AF_UNIX };

    if (!path || path[0] != '/')
        return;
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    connected_fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (connect(connected_fd, (struct sockaddr *)&address, sizeof address) < 0)
        closep(&connected_fd);
}

static int send_once(Notification *notification)
{
    int r = sd_pid_notify_with_fds(0, false, notification->state, &notification->fd, notification->fd >= 0);
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = { 0 };
    struct iovec text = { notification->state, strlen(notification->state) };
    struct msghdr message = { .msg_iov = &text,
                              .msg_iovlen = 1,
                              .msg_control = control,
                              .msg_controllen = notification->fd >= 0 ? sizeof control : 0 };

    if (r != -EACCES || connected_fd < 0)
        return r;
    memcpy(control, &(struct cmsghdr){ CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS },
           sizeof(struct cmsghdr));
    memcpy(control + CMSG_LEN(0), &notification->fd, sizeof(int));
    return sendmsg(connected_fd, &message, MSG_NOSIGNAL) < 0 ? -errno : 0;
}

static void deliver(const char *message, size_t length)
{
    Notification notification;

    memcpy(&notification, message, length);
    while (error_is_shortage(send_once(&notification)))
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
