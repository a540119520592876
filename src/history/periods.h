/* Reads the points of the history, a period at a time. */
#pragma once

#include "history/series.h"

typedef struct Period {
    int64_t id;
    Tick start;
    Tick stop;
    Tick step;         /* to which it has been thinned, or 0 */
    bool is_journaled; /* else it has blocks */
} Period;

/* In the order in which they were recorded. After the clock was set back, their times may overlap. */
typedef struct Periods {
    Period *items;
    size_t count;
    size_t capacity;
} Periods;

/* Some series, in the order of their IDs. It owns them. Start from `{ 0 }`. */
typedef struct SeriesList {
    Series **items;
    size_t count;
    size_t capacity;
    struct Slab *slabs; /* that hold them, the newest first */
} SeriesList;

/* A time in which consumption stayed between two sizes. */
typedef struct Span {
    Tick start;
    Tick stop;
    double low_bytes;
    double high_bytes;
} Span;

Periods periods_read(Database *database);
void periods_done(Periods *periods);

/* Visits the series of one kind, or with a list only those. */
typedef void BlockVisitor(const Period *period, int64_t series, Points *points, void *context);
void period_visit(Database *database, const Period *period, SubjectKind kind, const SeriesList *wanted,
                  BlockVisitor *visit, void *context);

/* Likewise in all periods, with the spans cut to fit between two times. */
typedef void SpanVisitor(int64_t series, const Span *span, void *context);
void spans_visit(Database *database, SubjectKind kind, const SeriesList *wanted, Tick since, Tick until,
                 SpanVisitor *visit, void *context);

void points_visit_spans(const Period *period, int64_t series, const Points *points, Tick since, Tick until,
                        SpanVisitor *visit, void *context);

/* Adds a copy. Call series_list_sort() after the last. */
void series_list_add(Database *database, SeriesList *list, const Series *series);
void series_list_sort(SeriesList *list);
void series_list_done(SeriesList *list);

/* Returns its position, or -1. */
ssize_t series_list_find(const SeriesList *list, int64_t id);
