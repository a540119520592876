/* Questions to the history. The answers wait for the disk, so they run on a worker. */
#pragma once

#include "history/periods.h"

typedef struct HistoryQuery {
    SubjectKind kind;
    Viewer viewer;
    Tick now;
    Tick since; /* or the moment */
    Tick until;

    /* What a series must have. NULL and 0 match any. A unit may lack ".service", and a container's ID its
     * end. */
    const char *texts[TEXT_COUNT];
    pid_t pid;
    const char *search; /* see text_holds() */
    const char *within; /* a cgroup that it is in or below */

    size_t limit; /* of rows, or of points */
    bool by_peak;
    bool ascending;
    Tick age;       /* at which to compare, or 0 */
    Buffer growing; /* the groups and units that grow now, each after a 'g' or 'u' and terminated */
} HistoryQuery;

/* Writes members into an open object. Returns 0, or -ENOENT and a sentence. Other failures are the
 * database's.
 */
typedef int HistoryAnswer(Database *database, const HistoryQuery *query, Json *json, Error *error);

HistoryAnswer answer_moment; /* the subjects of one kind, as they were */
HistoryAnswer answer_series; /* one subject over time; for the host also who rose most */
HistoryAnswer answer_parts;  /* one subject over time, divided among what it consists of */
HistoryAnswer answer_lives;
HistoryAnswer answer_comparison;
HistoryAnswer answer_advice;

/* Those that the query names and its viewer may see, between its times, and the latest to start first.
 * `condition` is more SQL about the row `s`. */
SeriesList history_select(Database *database, const HistoryQuery *query, const char *condition, size_t limit);

/* The series of the host, a cgroup, a group, or the latest process or pool that the query names, by ID. For a
 * unit or a container those are of its outermost cgroup. Returns -ENOENT and a sentence if there are none. */
int history_select_subject(Database *database, const HistoryQuery *query, SeriesList *ret, Error *error);

/* Cuts the query's times to those in which both these series and the history were there. */
void history_narrow(Database *database, const SeriesList *list, HistoryQuery *query);

/* The restarts and deploys among the lives that `is_wanted`. */
typedef bool LifeFilter(const Series *life, const void *context);
void history_render_marks(Database *database, const HistoryQuery *query, LifeFilter *is_wanted,
                          const void *context, Json *json);

/* Of its groups and of the processes that have none. */
void history_render_risers(Database *database, const HistoryQuery *query, Json *json);

bool history_query_matches(const HistoryQuery *query, const Series *series);

enum {
    HISTORY_MAX_SERIES = 20000
};
