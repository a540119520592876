/* The file of one incident: a JSON object, the same as the API serves. To change the meaning of a member,
 * raise the version and go on reading the old ones; members may be added freely. No I/O. */
#pragma once

#include "base/error.h"
#include "incident/incident.h"
#include "render/json.h"

enum {
    INCIDENT_VERSION = 1,
    INCIDENT_MAX_BYTES = 8 << 20, /* of a file that is read; those that are written stay under 4 MiB */
};

typedef enum IncidentParts {
    PART_SUMMARY = 0, /* is always there */
    PART_FACTS = 1 << 0,
    PART_NEIGHBOURS = 1 << 1,
    PART_HEAP = 1 << 2,
    PARTS_ALL = PART_FACTS | PART_NEIGHBOURS | PART_HEAP,
} IncidentParts;

extern const char *const certainty_names[];

/* Letters, digits and hyphens, so that it is safe in a path. */
bool incident_id_is_valid(const char *id);

/* Writes the object. With the facts, a part that is left out keeps its keys, and `withheld` may say why. */
void incident_render(Json *json, const Incident *incident, IncidentParts parts, const char *withheld);

/* Appends one view of the heap. Returns -ENODATA if there is none, or -ENOMEM. */
int incident_render_heap(const Incident *incident, HeapView view, Buffer *output);
int incident_render_pprof(const Incident *incident, HeapView view, Buffer *output);

/* `text` is terminated. Returns -EBADMSG, -EPROTONOSUPPORT for a later version, or -ENOMEM. */
int incident_parse(const char *id, const char *text, size_t length, bool with_evidence, Incident **ret,
                   Error *error);
