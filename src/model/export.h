/* Chooses the subjects that have series in /metrics. */
#pragma once

#include "model/subject.h"

/* Marks as exported the `limit` largest subjects of a kind. The choice is sticky, because each change of
 * mind starts a new series in Prometheus. */
void export_choose(Model *model, SubjectKind kind, size_t limit);
