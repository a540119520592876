/* One incident in plain words, for someone who has just been woken. Like a Writer, it does no I/O. Its file
 * may be old or edited, so any key may be missing or of the wrong type. */
#pragma once

#include <cJSON.h>

#include "base/buffer.h"

/* All but the stacks. `width` is the terminal's. */
void incident_write_report(Buffer *output, const cJSON *incident, int width);

/* Why an incident has no stacks, and how the next can have them. */
void incident_write_agent_advice(Buffer *output, const cJSON *incident);

/* If the cause was memory that no heap profile shows, ends the report with the next step and returns true. */
bool incident_write_next_step(Buffer *output, const cJSON *incident);
