/* The file of one incident: a JSON object, the same as the API serves. To change the meaning of a member,
 * raise the version and go on reading the old ones; members may be added freely. No I/O. */
#pragma once

#include "base/cjson.h"
#include "base/error.h"
#include "model/kill.h"
#include "model/profile.h"

enum {
    INCIDENT_VERSION = 1,
    INCIDENT_ID_SIZE = 32,
    INCIDENT_MAX_BYTES = 8 << 20, /* of a file that is read; those that are written stay under 4 MiB */
};

/* `head` and `body` are members of an object, without braces. */
typedef struct Incident {
    char id[INCIDENT_ID_SIZE];
    double time; /* of the latest of them */
    double first_time;
    double count;
    char *head; /* what the list shows, beside the above */

    /* From the evidence, for telling whether another belongs with it. */
    IncidentKind kind;
    pid_t pid;
    uid_t owner; /* who may see its stacks, beside those who may see all */
    char *comm;
    char *place;        /* its pod, or else its cgroup */
    double age_seconds; /* of the process; NAN if that is not known */
    double evidence_time;
    bool names_pending; /* says the file that it was parsed from */

    /* The archive's. */
    Buffer body; /* only until it is on disk */
    size_t file_bytes;
    bool stored;
    bool changed; /* since its last save began */
    bool saving;
    bool save_failed;
    double save_time;
} Incident;

void incident_free(Incident *incident);
DEFINE_CLEANUP(Incident *, incident_free)

/* Letters, digits and hyphens, so that it is safe in a path. */
bool incident_id_is_valid(const char *id);

/* Appends the object; without a body, the one for the list. */
void incident_render(const Incident *incident, const Buffer *body, Buffer *output);

/* `text` is terminated. Returns -EBADMSG, -EPROTONOSUPPORT for a later version, or -ENOMEM. Either output may
 * be NULL. */
int incident_parse(const char *id, const char *text, size_t length, Incident **ret, Buffer *ret_body,
                   Error *error);

/* Makes a body say that no more names will come. */
void incident_end_naming(Buffer *body);

/* Returns that view of a whole incident, or NULL. */
const cJSON *incident_heap_view(const cJSON *incident, HeapView view);

/* The profile points into the view, and has its stacks selected. Returns NULL when out of memory. */
Profile *incident_heap_profile(const cJSON *heap);
