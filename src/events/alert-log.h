/* Logs the start of each alert, and how it ended. An end waits until it is known whether a kill was the
 * reason, since the killer's report comes a moment later. */
#pragma once

#include "events/events.h"

typedef struct AlertLog AlertLog;

/* It publishes each ending that it has logged. Returns NULL when out of memory. */
AlertLog *alert_log_new(const Events *events);

/* Logs the ends that are still waiting. */
void alert_log_free(AlertLog *log);

/* Its context is the AlertLog. */
Subscriber alert_log_on_event;

/* `awaits_reports` says that a process has ended whose killer may yet report it. */
void alert_log_end_poll(AlertLog *log, double now, bool awaits_reports);
