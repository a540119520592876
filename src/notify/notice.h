/* A notice is one message, as the JSON object that docs/notify.md describes. Each function returns a new one,
 * or NULL when out of memory. */
#pragma once

#include "base/cjson.h"
#include "incident/incident.h"
#include "model/limit-alert.h"

/* Names what the limit is of, in a way that outlasts a restart of the process or of the daemon. */
void notice_key_of_alert(const LimitAlert *limit, Buffer *key);
void notice_key_of_incident(const IncidentSummary *incident, Buffer *key);

/* `earlier` is the notice of its warning, or NULL. */
cJSON *notice_of_alert(const Model *model, const LimitAlert *limit, const char *key, const cJSON *earlier);
cJSON *notice_of_end(const cJSON *alert, const char *explanation, double unix_time);
cJSON *notice_of_incident(const Incident *incident, const char *key, unsigned count);

/* For incidents that were held back, of which this was the latest. */
cJSON *notice_of_repeats(const cJSON *latest, unsigned count);
cJSON *notice_of_test(double unix_time);

Alert notice_level(const cJSON *notice);
