/* What a receiver is sent for a notice. No I/O. */
#pragma once

#include "base/buffer.h"
#include "base/cjson.h"
#include "config/receivers.h"

/* Alertmanager forgets an alert that is not sent again. This is how often to do that. */
#define ALERTMANAGER_REPEAT_SECONDS 60

/* `now` is Unix time. Alertmanager also takes an array of notices. */
void body_write(Buffer *output, ReceiverFormat format, const cJSON *notice, double now);

/* The receiver's URL, with the path that its format needs. */
void body_write_url(Buffer *output, const Receiver *receiver);
