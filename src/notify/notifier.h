/* Tells the receivers of alerts and incidents. What has been told and what waits is kept in the state folder,
 * in the file "notifications":
 *
 *     {"version": 1, "topics": [...], "queues": {"IDENTITY": [NOTICE, ...]}}
 *
 * Users keep that file across upgrades. */
#pragma once

#include <systemd/sd-event.h>

#include "incident/store.h"

typedef struct Notifier Notifier;

/* Returns NULL when out of memory. */
Notifier *notifier_new(Model *model, sd_event *event, const Store *state, const IncidentStore *incidents);

/* Saves what waits, for the next daemon to send. */
void notifier_free(Notifier *notifier);

void notifier_end_poll(Notifier *notifier);

/* Its context is the notifier. */
void notifier_on_event(const Event *event, void *context);
