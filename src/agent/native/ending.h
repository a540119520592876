/* Makes the table that a process leaves say what it still held: under memmon run, and for the incident of one
 * that has run out of memory. In any other process, nothing here has an effect. */
#pragma once

#include <stdbool.h>

/* For a runtime that frees everything as it shuts down. What it held just before must stay counted. */
void ending_follow_runtime(bool (*is_shutting_down)(void));

void ending_note_failure(void); /* of an allocation */

/* While this is so, nothing is counted as allocated or freed. Keeps errno. */
bool ending_is_under_way(void);
