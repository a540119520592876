/* Every kind of subject, and how to find a subject by its key. */
#pragma once

#include "base/buffer.h"
#include "model/subject.h"
#include "procfs/container-logs.h"

extern const SubjectType *const subject_types[SUBJECT_KIND_COUNT];

/* Finds a subject by the value of its first label, which the host does without, or a pool by "PID/NAME". */
const Subject *model_find(const Model *model, SubjectKind kind, const char *key);

/* What model_find() takes, to find this subject again. */
void subject_key(const Subject *subject, Buffer *key);

/* Returns the position of a label in this kind's Labels, or -1. */
int subject_label_index(SubjectKind kind, const char *name);

/* Those of a process, a pool or a cgroup. Other kinds have none. */
PodNames subject_pod_names(const Subject *subject);
