/* One try to hand a notice to a receiver, in a child process: the receiver's command, or memmond-notify. */
#pragma once

#include <systemd/sd-event.h>

#include "base/cjson.h"
#include "config/receivers.h"

typedef enum DeliveryState {
    DELIVERY_IDLE,
    DELIVERY_RUNNING,
    DELIVERY_DONE,
    DELIVERY_FAILED,
    DELIVERY_REJECTED, /* another try would be of no use */
} DeliveryState;

/* Start from `{ 0 }`. It must stay in its place while it runs. */
typedef struct Delivery {
    DeliveryState state;
    char cause[200];               /* of a failure */
    void (*on_end)(void *context); /* optional; not called from delivery_start() */
    void *context;

    pid_t pid;
    bool is_command;
    bool is_late;
    int errors_fd;
    sd_event_source *child;
    sd_event_source *deadline;
} Delivery;

/* It needs neither the receiver nor the notice afterwards. */
void delivery_start(Delivery *delivery, sd_event *event, const Receiver *receiver, const cJSON *notice);

/* Kills a child that is still running. */
void delivery_stop(Delivery *delivery);
