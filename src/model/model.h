/* Everything that the daemon knows. The event loop alone touches it: a poll writes, a request reads. */
#pragma once

#include <sys/types.h>

#include "base/hashmap.h"
#include "config/settings.h"
#include "events/events.h"
#include "fields/figures.h"
#include "model/health.h"
#include "model/track.h"
#include "procfs/container-logs.h"

typedef struct Model Model;

typedef struct SubjectList {
    struct Subject **items;
    size_t count;
    size_t capacity;
} SubjectList;

enum {
    USER_NAME_SIZE = 64,
    MAX_LIMIT_ALERTS = 100,
    MAX_LONG_HISTORIES = 256, /* of processes; those in /metrics may have as many again */
    /* An alert that comes back with the saved state is no news. That is soon after its subject is found,
     * which for a pool may be many polls after the start. */
    POLLS_TO_RESTORE = 2,
};

typedef struct User {
    double checked_time;
    bool pending;              /* a look-up is under way */
    char name[USER_NAME_SIZE]; /* empty if there is none */
} User;

typedef struct SerialList {
    uint64_t *serials;
    size_t count;
    size_t capacity;
} SerialList;

struct Model {
    const Settings *settings; /* not owned */
    double start_time;        /* since boot */
    double time;              /* of the latest poll, since boot */
    double boot_unix_time;    /* added to a time since boot, gives Unix time */
    uint64_t generation;      /* changes whenever what is served may have */
    bool procfs_is_ours;      /* its PIDs mean the same in system calls */
    Health health;
    Events events;
    Segments *segments; /* for the history on disk; NULL while there is none */

    SubjectList subjects[SUBJECT_KIND_COUNT];
    uint64_t last_serial;
    Hashmap by_serial;
    Hashmap process_by_pid;
    Hashmap group_by_name;
    Hashmap cgroup_by_path;
    Hashmap placement_by_path;
    Hashmap user_by_uid;
    Hashmap runtime_by_serial; /* that of its process */
    Hashmap sharer_by_serial;  /* the processes that have a Sharing */
    Hashmap survey_by_serial;  /* the Surveyor's */
    Hashmap incident_counts_by_group;
    ContainerLogs container_logs; /* which hold the placements' names */
    uint64_t pod_placements_made;
    SerialList growing; /* processes, as of the latest poll */
    struct Host *host;
    struct Group *overflow;
    size_t profiled_exports;
    unsigned long_histories;                    /* among processes */
    size_t critical_subjects;                   /* or stalled, as are the next */
    uint64_t critical_limits[MAX_LIMIT_ALERTS]; /* twice their owners' serials, and 1 for a stall */
    size_t critical_limit_count;
    uint64_t last_serials[POLLS_TO_RESTORE]; /* of the latest polls, as a ring */
};

/* Runs backwards, so the body may free the subject in hand. */
#define SUBJECT_FOREACH(variable, model, kind) \
    for (size_t left_ = (model)->subjects[kind].count; \
         left_ > 0 && ((variable) = (void *)(model)->subjects[kind].items[left_ - 1]); left_--)

/* Returns NULL if the user has no name, or it is not known yet. */
const char *model_user_name(const Model *model, uid_t uid);
void model_forget_users(Model *model);
