/* What the costly reads have shown of one subject. No I/O. */
#pragma once

#include "helper/operations/descriptors.h"
#include "helper/operations/pages.h"
#include "helper/operations/tmpfs.h"
#include "model/pool.h"
#include "why/parts.h"

/* Of a process. */
typedef struct Reading {
    double time; /* 0 if there is none */
    Parts bytes;
    Pages pages;
    double copied_bytes; /* shared with its parent or child at the first reading, and its own since */
} Reading;

/* A process that holds something by its descriptors. */
typedef struct Holder {
    uint64_t serial;
    Descriptors descriptors;
} Holder;

/* Of a cgroup or the host, from some of its processes; or of one process. */
typedef struct Holdings {
    TmpfsMounts mounts;
    pid_t mounts_pid;           /* who sees them */
    char owner[USER_NAME_SIZE]; /* of the largest file on the fullest */
    double nameless_bytes;
    Holder of_files, of_descriptors; /* whoever has most */
} Holdings;

typedef struct Survey {
    uint64_t serial;
    bool running;
    int error; /* of the latest attempt */
    double first_time;
    double attempt_time;
    double wanted_time;
    Reading older, newer, latest; /* growth is measured from the older */
    char pool_names[MAX_POOL_PARTS][POOL_NAME_SIZE];
    Holdings holdings;
} Survey;

/* NULL if it has none. */
const Survey *survey_of(const Model *model, const Subject *subject);

/* `pages` and `descriptors` are NULL where they could not be read, which leaves what /proc shows to anyone.
 */
void survey_add(Survey *survey, const Process *process, double time, const Pages *pages,
                const Descriptors *descriptors);

/* Whether it has three readings, which is enough to tell a rise from a step. */
static inline bool survey_shows_growth(const Survey *survey)
{
    return survey->older.time < survey->newer.time;
}

/* Whether it has memory that could grow while its consumption stands still. */
bool survey_may_hide_growth(const Survey *survey);
