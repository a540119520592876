/* Chooses the subjects that have series in /metrics. */
#pragma once

#include "model/subject.h"

/* Marks as exported the `limit` largest subjects of a kind. The choice is sticky, because each change of
 * mind starts a new series in Prometheus. Returns whether there was room for all. */
bool export_choose(Model *model, SubjectKind kind, size_t limit);
