/* Finds the runtime of a process that has no agent, by its name or else by its program file. */
#pragma once

#include "model/process.h"

/* Called later, if the file has shown that it is no native program. */
typedef void RecognitionHook(Model *model, Process *process);

void recognise_consider(RuntimeContext *context, Process *process, uint64_t threads, RecognitionHook *found);
