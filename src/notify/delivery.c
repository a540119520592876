#include "notify/delivery.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/paths.h"
#include "base/spawn.h"
#include "base/text.h"
#include "notify/bodies.h"
#include "notify/send.h"

enum {
    PATIENCE_SECONDS = 2 * SEND_SECONDS,
    MAX_ERROR_BYTES = 1 << 20,
};

static void release(Delivery *delivery)
{
    delivery->child = sd_event_source_disable_unref(delivery->child);
    delivery->deadline = sd_event_source_disable_unref(delivery->deadline);
    closep(&delivery->errors_fd);
}

static void explain(Delivery *delivery, const siginfo_t *info)
{
    char said[128] = "", printable[160];

    (void)!pread(delivery->errors_fd, said, sizeof said - 1, 0);
    said[strcspn(said, "\n")] = '\0';
    text_make_printable(printable, sizeof printable, said);
    if (delivery->is_late)
        snprintf(delivery->cause, sizeof delivery->cause, "it took more than %d seconds", PATIENCE_SECONDS);
    else if (!delivery->is_command && printable[0])
        snprintf(delivery->cause, sizeof delivery->cause, "%s", printable);
    else
        snprintf(delivery->cause, sizeof delivery->cause, "it ended with %s %d%s%s",
                 info->si_code == CLD_EXITED ? "status" : "signal", info->si_status, printable[0] ? ": " : "",
                 printable);
}

static int on_exit_of_child(UNUSED sd_event_source *source, const siginfo_t *info, void *context)
{
    Delivery *delivery = context;
    int status = info->si_code == CLD_EXITED ? info->si_status : SEND_FAILED;

    delivery->state = status == SEND_DONE                                ? DELIVERY_DONE
                      : status == SEND_REJECTED && !delivery->is_command ? DELIVERY_REJECTED
                                                                         : DELIVERY_FAILED;
    if (delivery->state != DELIVERY_DONE)
        explain(delivery, info);
    release(delivery);
    if (delivery->on_end)
        delivery->on_end(delivery->context);
    return 0;
}

static int on_deadline(UNUSED sd_event_source *source, UNUSED uint64_t time, void *context)
{
    Delivery *delivery = context;

    delivery->is_late = true;
    kill(-delivery->pid, SIGKILL);
    return 0;
}

/* The URL goes this way, and not as an argument, since every user may read those. */
static int make_input(const Receiver *receiver, const cJSON *notice)
{
    CLEANUP(buffer_done) Buffer text = { 0 };
    CLEANUP(closep) int fd = memfd_create("notice", MFD_CLOEXEC);

    if (fd < 0)
        return -errno;
    if (receiver->url) {
        body_write_url(&text, receiver);
        buffer_append_text(&text, "\n");
    }
    body_write(&text, receiver->format, notice, clock_seconds(CLOCK_REALTIME));
    return !text.failed && pwrite(fd, text.data, text.length, 0) == (ssize_t)text.length ? TAKE_FD(fd)
                                                                                         : -ENOMEM;
}

static int start(Delivery *delivery, sd_event *event, const Receiver *receiver, const cJSON *notice)
{
    CLEANUP(closep) int input_fd = make_input(receiver, notice);
    char sender[PATH_MAX];

    if (input_fd < 0)
        return input_fd;
    delivery->errors_fd = memfd_create("errors", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (delivery->errors_fd < 0 || ftruncate(delivery->errors_fd, MAX_ERROR_BYTES) < 0 ||
        fcntl(delivery->errors_fd, F_ADD_SEALS, F_SEAL_GROW) < 0)
        return -errno;
    product_find("memmond-notify", PKGLIBEXECDIR, sender);
    delivery->pid = spawn_program(delivery->is_command ? receiver->command.items : (char *[]){ sender, NULL },
                                  environ, (int[]){ input_fd, -1, delivery->errors_fd }, 3);
    if (delivery->pid < 0)
        return delivery->pid;

    int r = sd_event_add_child(event, &delivery->child, delivery->pid, WEXITED, on_exit_of_child, delivery);
    if (r >= 0)
        r = sd_event_add_time_relative(event, &delivery->deadline, CLOCK_MONOTONIC,
                                       PATIENCE_SECONDS * UINT64_C(1000000), 0, on_deadline, delivery);
    return r;
}

void delivery_start(Delivery *delivery, sd_event *event, const Receiver *receiver, const cJSON *notice)
{
    *delivery = (Delivery){
        DELIVERY_RUNNING, "", delivery->on_end, delivery->context, .is_command = receiver->command.given,
        .errors_fd = -1
    };

    int r = start(delivery, event, receiver, notice);
    if (r >= 0)
        return;
    delivery_stop(delivery);
    delivery->state = DELIVERY_FAILED;
    snprintf(delivery->cause, sizeof delivery->cause, "%s cannot be started: %s",
             delivery->is_command ? "the command" : "memmond-notify", strerror(-r));
}

void delivery_stop(Delivery *delivery)
{
    if (delivery->state != DELIVERY_RUNNING)
        return;
    release(delivery);
    delivery->state = DELIVERY_IDLE;
    if (delivery->pid > 0 && kill(-delivery->pid, SIGKILL) == 0)
        waitpid(delivery->pid, NULL, 0);
}
