/* Logs the start and the end of each alert. */
#pragma once

#include "model/subject.h"

/* After a poll: notes who is growing, and logs what has changed. Returns how many processes have an alert. */
size_t alerts_settle(Model *model);

/* Call before freeing a subject that may have one. */
void alerts_note_exit(Subject *subject);

/* Call before the daemon stops, which ends no alert. */
void alerts_leave(Model *model);

/* alerts_settle() does this; a poll that restores saved forecasts afterwards must do it again. */
void alerts_list_growing(Model *model);
