/* What reaches across all kinds of subject: the model's start and end, a poll's, and a process's end. */
#pragma once

#include "model/process.h"

Model *model_new(const Settings *settings);
void model_free(Model *model);
DEFINE_CLEANUP(Model *, model_free)

void model_reconfigure(Model *model, const Settings *settings);

/* Samples taken between these two belong to one poll. */
void model_begin_poll(Model *model, double time, double boot_unix_time);
void model_end_poll(Model *model);

void process_free(Model *model, Process *process);
