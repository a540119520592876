/* Makes the costly reads behind an answer: on request, and for subjects that are growing or near a limit, so
 * that an alert or an incident finds them made. They run on a worker, through the helper, under a budget. */
#pragma once

#include "model/subject.h"

typedef struct Surveyor Surveyor;

/* Returns NULL when out of memory or descriptors. */
Surveyor *surveyor_new(Model *model, const char *procfs_path);
void surveyor_free(Surveyor *surveyor);

/* Call after each poll. */
void surveyor_poll(Surveyor *surveyor);

/* For a question that was asked at `asked_time`: starts the next read that its answer needs, and returns
 * whether it needs no more. */
bool surveyor_prepare(Surveyor *surveyor, const Subject *subject, double asked_time, double now);
