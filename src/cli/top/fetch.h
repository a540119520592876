/* What one screen of memmon top asks the daemon, and the answers. Fetching blocks, so it runs on a worker. */
#pragma once

#include "cli/client/client.h"
#include "fields/fields.h"

enum {
    TOP_MAX_ROWS = 1000, /* the rest are reached by a filter or another order */
    TOP_FILTER_SIZE = 128,
};

/* The labels that tell a subject from the others, as the parameters of a route. Empty for none. */
typedef struct Identity {
    char query[3 * 4096 + 64]; /* any path, escaped */
} Identity;

typedef struct TopQuery {
    SubjectKind kind;
    FieldId sort;
    bool ascending;
    char filter[TOP_FILTER_SIZE];
    int first; /* the rows in view */
    int page;
    int selected;
    Identity followed;
    double at;      /* the moment that is shown, or 0 for the present */
    bool in_detail; /* of the followed subject, in place of the list */
} TopQuery;

typedef struct TopSnapshot {
    cJSON *host;
    cJSON *rows; /* an array; those in view have their history as "points" */
    cJSON *heap; /* in detail, if there are stacks */
    Error heap_error;
    Error gap; /* why there are no rows from that moment */
} TopSnapshot;

/* The caller frees the snapshot, whatever the result. */
int top_fetch(Client *client, const TopQuery *query, TopSnapshot *snapshot, Error *error);
void top_snapshot_done(TopSnapshot *snapshot);

void top_identify(SubjectKind kind, const cJSON *row, Identity *ret);

/* Moves the selection to the followed subject if that is among the rows, and brings it into view. */
void top_settle(TopQuery *query, const cJSON *rows);
