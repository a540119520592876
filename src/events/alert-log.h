/* Logs the start and the end of each alert. */
#pragma once

#include "events/events.h"

Subscriber alert_log_on_event;
