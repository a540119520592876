/* Publishes the end of an alert, with how things then stand. */
#pragma once

#include "model/process.h"

/* Does nothing if it has no alert. Call it before freeing a subject. `process` is the subject or its owner,
 * or NULL. */
void alert_end(const Model *model, Subject *subject, const Process *process, bool gone);
