/* The file of one incident: a JSON object, the same as the API serves but for `first`. To change the meaning
 * of a member, raise the version and go on reading the old ones; members may be added freely. No I/O. */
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
    PART_FIRST = 1 << 3, /* only for the file, since it may be about another user's process */
} IncidentParts;

extern const char *const certainty_names[];

/* Letters, digits and hyphens, so that it is safe in a path. */
bool incident_id_is_valid(const char *id);

/* Writes the object. With the facts, a part that is left out keeps its keys, and `withheld` may say why. */
void incident_render(Json *json, const Incident *incident, IncidentParts parts, const char *withheld);

/* Writes an incident that has its evidence as the part `first` of a later one, and reads that back. */
void incident_render_as_first(const Incident *incident, Buffer *output);
int incident_parse_first(const Incident *incident, Incident **ret, Error *error);

/* Appends one view of the heap. Returns -ENODATA if there is none, or -ENOMEM. */
int incident_render_heap(const Incident *incident, HeapView view, Buffer *output);
int incident_render_pprof(const Incident *incident, HeapView view, Buffer *output);

/* `text` is terminated. Returns -EBADMSG, -EPROTONOSUPPORT for a later version, or -ENOMEM. */
int incident_parse(const char *id, const char *text, size_t length, bool with_evidence, Incident **ret,
                   Error *error);
