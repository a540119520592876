/* One incident, and the rules for which repeats belong to it. No I/O. */
#pragma once

#include "incident/cause.h"
#include "model/profile.h"

enum {
    INCIDENT_ID_SIZE = 32
};

/* What the list shows of the event that the evidence is from. An unknown text is NULL or empty, and in a copy
 * always empty. An unknown figure is NAN. */
typedef struct IncidentSummary {
    IncidentKind kind;
    Certainty certainty;
    pid_t pid;             /* 0 if unknown */
    uid_t owner;           /* who may see its stacks, beside those who may see all */
    bool owner_is_implied; /* by its process, as in the files of 0.1.0 */
    bool has_heap;
    double time;
    double age_seconds; /* of the process */
    double consumption_bytes;
    double limit_bytes;
    const char *comm, *group, *unit, *container_id, *pod_uid, *cgroup;
    const char *limit_kind, *limit_cgroup, *oom_error, *killer, *program, *pool;
    PodNames names;
    double used_bytes; /* of a pool's limit or an rlimit */
    double stall_share;
    const char *later_members; /* that a later release has added, as JSON */
} IncidentSummary;

/* The large parts, each as members of a JSON object, without braces. Start from `{ 0 }`. */
typedef struct Evidence {
    union {
        struct {
            Buffer facts; /* the process, its forecast and its history */
            Buffer neighbours;
            Buffer why;              /* without data if it is not known */
            Buffer heap[VIEW_COUNT]; /* without data if there is no such view */
            Buffer first;            /* the whole incident as it was before a repeat replaced its evidence */
        };
        Buffer parts[4 + VIEW_COUNT];
    };
    bool omits_symbols_pending; /* as its file did */
} Evidence;

typedef struct Incident {
    char id[INCIDENT_ID_SIZE];
    double time; /* of the latest event */
    double first_time;
    double count;
    bool symbols_pending;
    bool has_first;
    IncidentSummary *summary;
    Evidence evidence; /* the store keeps it only until it is on disk */

    /* The store's. */
    size_t file_bytes;
    bool stored;
    bool changed; /* since its last save began */
    bool saving;
    bool save_failed;
    double save_time;
} Incident;

/* Both copies are NULL when out of memory. That of a summary is one block with its texts, for free(). */
IncidentSummary *incident_summary_copy(const IncidentSummary *summary);
Incident *incident_copy(const Incident *incident);

void incident_free(Incident *incident);
DEFINE_CLEANUP(Incident *, incident_free)

/* A lack of memory, in making the original or the copy, shows in evidence_failed(). */
Evidence evidence_copy(const Evidence *evidence);
bool evidence_failed(const Evidence *evidence);
void evidence_move(Evidence *to, Evidence *from);
void evidence_done(Evidence *evidence);

static inline bool incident_has_evidence(const Incident *incident)
{
    return incident->evidence.facts.data;
}

/* About the size of its file. */
size_t incident_estimate_bytes(const Incident *incident);

/* Whether the event is of the same kind, killer, program and place, and the incident does not lie far after
 * it. */
bool incident_matches(const Incident *incident, const IncidentSummary *event);

/* Whether the event is only a repeat of the newest incident that it matches. */
bool incident_is_repeated_by(const Incident *incident, const IncidentSummary *event);

/* Whether the evidence of a repeat should replace the incident's. */
bool incident_is_outdated_by(const Incident *incident, const IncidentSummary *event);
