/* A sorted, filtered list of subjects as JSON, written a piece at a time so that its size does not matter.
 * The members and their order are fixed at the start. Polls go on meanwhile: a subject shows its figures as
 * of when its turn comes, and is skipped if it has gone by then. */
#pragma once

#include "model/model.h"
#include "model/viewer.h"
#include "render/stream.h"

/* In place of a label's position, for processes and pools. */
#define SORT_BY_PROGRAM MAX_LABELS

typedef struct ListingQuery {
    SubjectKind kind;
    FieldId sort;       /* largest first, unknown last */
    int sort_label;     /* a label's position, to sort by that instead; else -1 */
    bool ascending;     /* smallest first; unknown is still last */
    const char *search; /* text that some label must hold; NULL for any */
    const char *cgroup; /* that a process must be in or below; NULL for any */
    size_t limit;
    size_t sparkline;               /* how many figures of its history each member gets */
    const char *labels[MAX_LABELS]; /* values to match, by the label's position; NULL matches any */
} ListingQuery;

/* Returns NULL when out of memory. The model must outlive the listing; the rest need not. */
Stream *listing_new(const Model *model, const Viewer *viewer, const ListingQuery *query);

/* The memory that such a listing would take. */
size_t listing_bytes(const Model *model, const ListingQuery *query);
