/* Everything that the daemon knows. The event loop alone touches it: a poll writes, a request reads. */
#pragma once

#include <sys/types.h>

#include "base/hashmap.h"
#include "config/settings.h"
#include "model/health.h"
#include "model/subject.h"

struct Process;

typedef struct SubjectList {
    Subject **items;
    size_t count;
    size_t capacity;
} SubjectList;

enum {
    USER_NAME_SIZE = 64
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
    double time;              /* of the latest poll, since boot */
    double boot_unix_time;    /* added to a time since boot, gives Unix time */
    uint64_t generation;      /* changes whenever what is served may have */
    Health health;

    SubjectList subjects[SUBJECT_KIND_COUNT];
    uint64_t last_serial;
    Hashmap by_serial;
    Hashmap process_by_pid;
    Hashmap group_by_name;
    Hashmap cgroup_by_path;
    Hashmap placement_by_path;
    Hashmap user_by_uid;
    Hashmap jvm_by_serial; /* that of its process */
    Hashmap incident_counts_by_group;
    SerialList growing; /* processes, as of the latest poll */
    struct Host *host;
    struct Group *overflow;
    size_t profiled_exports;
    unsigned long_histories; /* among processes */
    size_t critical_subjects;

    /* Optional: called before a process or its agent's table is let go, while all about it is still here. */
    void (*last_look)(struct Process *process, void *context);
    void *last_look_context;
};

/* Runs backwards, so the body may free the subject in hand. */
#define SUBJECT_FOREACH(variable, model, kind) \
    for (size_t left_ = (model)->subjects[kind].count; \
         left_ > 0 && ((variable) = (void *)(model)->subjects[kind].items[left_ - 1]); left_--)

Model *model_new(const Settings *settings);
void model_free(Model *model);
DEFINE_CLEANUP(Model *, model_free)

void model_reconfigure(Model *model, const Settings *settings);

/* Samples taken between these two belong to one poll. */
void model_begin_poll(Model *model, double time, double boot_unix_time);
void model_end_poll(Model *model);

void model_last_look(const Model *model, struct Process *process);

/* Finds a subject by the value of its first label, which the host does without, or a pool by "PID/NAME". */
const Subject *model_find(const Model *model, SubjectKind kind, const char *key);

/* Returns NULL if the user has no name, or it is not known yet. */
const char *model_user_name(const Model *model, uid_t uid);
void model_forget_users(Model *model);
