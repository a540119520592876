/* Which agents are loaded in the daemon's processes, by the names in /proc/PID/maps. That file waits for the
 * lock of the address space, so it is read on threads that nothing waits for. */
#pragma once

#include <cJSON.h>
#include <stdbool.h>
#include <stddef.h>

#include "runtime/info.h"

typedef enum SurveyState {
    SURVEY_SKIPPED, /* for lack of time or room */
    SURVEY_WAITING, /* stuck, if it is so at the end */
    SURVEY_GONE,    /* or it is not the process that has that PID here */
    SURVEY_DENIED,
    SURVEY_READ,
    SURVEY_STATES,
} SurveyState;

typedef struct Sighting {
    const cJSON *process;
    SurveyState state;
    bool loaded[AGENT_KINDS];
    bool table;
    bool forked;    /* and has not called exec since */
    bool under_run; /* of memmon run, whose daemon is a private one */
} Sighting;

/* Fills in all but `process`, within a few seconds. */
void survey_processes(Sighting *sightings, size_t count);
