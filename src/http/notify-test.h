/* Sends a test message to each receiver, past its queue, and answers with each result. */
#pragma once

#include <systemd/sd-event.h>

#include "http/api.h"
#include "http/tasks.h"

#define NOTIFY_TEST_PATH API_PREFIX "notify/test"

Outcome notify_test_reply(const Model *model, sd_event *event, Tasks *tasks, Request *request);
