/* Restarts and deploys: a program that something else starts, about when an earlier run of it ends. Only
 * lives of BRIEF_KIB or more are looked at, as only those have a version. */

#include "history/query.h"

enum {
    /* Starts that are closer than this part of the time share a mark. */
    MAX_MARKS = 100,
    /* Each takes a query, and a service may be restarted all month. */
    MAX_COUNTED = 10,

    MAX_PAUSE_TICKS = 600 * TICKS_PER_SECOND,
    MAX_OVERLAP_TICKS = 30 * TICKS_PER_SECOND,
    /* A shorter run is a program that puts itself in the background. */
    MIN_RUN_TICKS = TICKS_PER_SECOND / 2,
};

typedef struct Mark {
    Series *life; /* the first, or the first deploy */
    bool is_deploy;
    unsigned count;
} Mark;

typedef enum Start {
    START_OTHER,
    START_RESTART,
    START_DEPLOY,
} Start;

/* By the run that ended nearest to its start. */
static Start classify(Database *database, Statement *earlier, const Series *life)
{
    database_bind(earlier, "ttiiiiit", life->texts[TEXT_PROGRAM], life->texts[TEXT_GROUP],
                  series_kind_code(SUBJECT_PROCESS), life->start, (int64_t)MAX_PAUSE_TICKS,
                  (int64_t)MIN_RUN_TICKS, (int64_t)life->parent, life->texts[TEXT_VERSION]);
    if (!database_step(database, earlier))
        return START_OTHER;

    Tick stop = sqlite3_column_int64(earlier, 0);
    if (stop >= life->stop)
        return START_OTHER;
    return sqlite3_column_int(earlier, 1)            ? START_DEPLOY
           : stop <= life->start + MAX_OVERLAP_TICKS ? START_RESTART
                                                     : START_OTHER;
}

static bool would_add_nothing(const Mark *mark, const Series *life)
{
    const char *version = life->texts[TEXT_VERSION];

    return mark->count == MAX_COUNTED && mark->life &&
           (mark->is_deploy || !version[0] || streq(version, mark->life->texts[TEXT_VERSION]));
}

static void add_start(Database *database, Mark *mark, const Series *life, bool is_deploy)
{
    mark->count += mark->count < MAX_COUNTED;
    if (mark->life && (mark->is_deploy || !is_deploy))
        return;
    free(mark->life);
    mark->is_deploy = is_deploy;
    if (!(mark->life = series_copy(life)))
        database_fail(database, -ENOMEM, NULL);
}

static void render_mark(Json *json, const Mark *mark)
{
    json_open_object(json, NULL);
    json_number(json, "time", ticks_to_seconds(mark->life->start), 2);
    json_string(json, "kind", mark->is_deploy ? "deploy" : "restart");
    json_number(json, "pid", mark->life->pid, 0);
    json_string(json, "program", mark->life->texts[TEXT_PROGRAM]);
    json_string(json, "group", mark->life->texts[TEXT_GROUP]);
    json_number(json, "count", mark->count, 0);
    json_close_object(json);
}

void history_render_marks(Database *database, const HistoryQuery *query, LifeFilter *is_wanted,
                          const void *context, Json *json)
{
    CLEANUP(sqlite3_finalizep)
    Statement *row = database_prepare(
        database, "SELECT " SERIES_COLUMNS " FROM series WHERE kind = ?1 AND stop >= ?2"
                  " AND start >= ?2 AND start < ?3 AND +peak >= 8192 AND (?4 IS NULL OR group_name = ?4)");
    CLEANUP(sqlite3_finalizep)
    Statement *earlier = database_prepare(
        database,
        "SELECT stop, version != '' AND ?8 != '' AND version != ?8 FROM series WHERE peak >= 8192 AND "
        "program = ?1"
        " AND group_name = ?2 AND +kind = ?3 AND stop >= ?4 - ?5 AND start < ?4 - ?6 AND NOT EXISTS (SELECT "
        "1 FROM series"
        " WHERE kind = ?3 AND name = CAST(?7 AS TEXT) AND +program = ?1 AND start <= ?4 AND +stop >= ?4 + ?6)"
        " AND stop < ?4 + ?5 ORDER BY abs(stop - ?4) LIMIT 1");
    Mark marks[MAX_MARKS] = { 0 };
    Tick step = (query->until - query->since) / MAX_MARKS + 1;

    database_bind(row, "iiit", series_kind_code(SUBJECT_PROCESS), query->since, query->until,
                  query->texts[TEXT_GROUP]);
    while (database_step(database, row)) {
        Series life = series_from_row(database, row, SUBJECT_PROCESS);

        if (life.start < query->since || life.start >= query->until)
            continue;

        Mark *mark = &marks[(life.start - query->since) / step];
        Start start = !would_add_nothing(mark, &life) && history_query_matches(query, &life) &&
                              is_wanted(&life, context)
                          ? classify(database, earlier, &life)
                          : START_OTHER;
        if (start != START_OTHER)
            add_start(database, mark, &life, start == START_DEPLOY);
    }
    for (size_t i = 0; i < MAX_MARKS; i++) {
        if (marks[i].life)
            render_mark(json, &marks[i]);
        free(marks[i].life);
    }
}
