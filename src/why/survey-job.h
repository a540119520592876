/* One round of costly reads for a subject, on a worker. */
#pragma once

#include "why/survey.h"

typedef struct SurveyBudget {
    double credit_seconds; /* of CPU time */
    unsigned running;
} SurveyBudget;

/* Once the worker's jobs are collected, the survey has the results if it still exists, and the budget has
 * been charged. */
void survey_job_submit(Model *model, Worker *worker, int procfs_fd, SurveyBudget *budget,
                       const Subject *subject, Survey *survey, double now);
