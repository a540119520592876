/* Chooses the subjects that have series in /metrics. */
#pragma once

#include "model/subject.h"

/* Marks as exported the `limit` largest subjects of a kind. The choice is sticky, because each change of
 * mind starts a new series in Prometheus. Returns whether there was room for all. */
bool export_choose(Model *model, SubjectKind kind, size_t limit);

/* Call after the choice of processes. Those with an agent have series too, up to a bound of their own. */
void export_choose_profiled(Model *model);

/* For either reason. */
bool export_includes(const Subject *subject);
