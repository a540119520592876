/* Finds out, while a request waits, why stacks are missing. The look into the process may hang, so it has a
 * worker apart from the replies', and the answer does not wait long for it. */
#pragma once

#include "http/tasks.h"
#include "ingest/agents.h"
#include "render/heap-problem.h"
#include "why/surveyor.h"

typedef struct Inquirer {
    const Model *model;
    const Agents *agents;
    Surveyor *surveyor;
    Tasks *tasks;
    Worker *worker;
    int procfs_fd;
    const Addressee *addressee;
    const char *folder; /* see addressee_find_folder() */
} Inquirer;

typedef struct InspectionJob InspectionJob;

/* It must not move between inquiry_is_ready() and inquiry_done(). */
typedef struct Inquiry {
    const Inquirer *inquirer;
    Viewer viewer;
    unsigned kinds;
    uint64_t subject_serial;
    uint64_t process_serial; /* of the one that is explained, or 0 */
    double start_time;       /* 0 until it has begun */
    InspectionJob *job;      /* while that runs */
    int result;
    Inspection inspection;
} Inquiry;

/* Whether the viewer may see the stacks of the process at this moment. */
bool inquirer_may_show(const Inquirer *inquirer, const Viewer *viewer, const Process *process);

/* `subject` is a process or a group. `kinds` has a bit for each AgentKind that is asked for. */
Inquiry inquiry_make(const Inquirer *inquirer, const Viewer *viewer, const Subject *subject, unsigned kinds);
void inquiry_done(Inquiry *inquiry);

/* For a view whose stacks have been selected: call until it returns true, and then write the problem, if any.
 */
bool inquiry_is_ready(Inquiry *inquiry, HeapView view, double now);
void inquiry_write_problem(const Inquiry *inquiry, const Profile *profile, HeapView view, bool is_empty,
                           Buffer *text);

/* Answers with the reason why a process or group has none of these agents: as `advice`, or else with 404. */
Outcome inquiry_reply_no_agent(const Inquirer *inquirer, const Request *request, const Subject *subject,
                               unsigned kinds, bool as_advice);
