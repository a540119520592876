/* Finds the series that a query is about. */

#include "history/query.h"

#include "base/text.h"

bool history_query_matches(const HistoryQuery *query, const Series *series)
{
    bool is_found = !query->search || text_begins_with(series->texts[TEXT_CONTAINER], query->search);

    for (SeriesText i = 0; i < TEXT_COUNT; i++) {
        const char *wanted = query->texts[i], *rest = wanted ? skip_prefix(series->texts[i], wanted) : "";

        if (!rest ||
            (rest[0] && !(i == TEXT_UNIT && streq(rest, ".service")) && !(i == TEXT_CONTAINER && wanted[0])))
            return false;
        is_found = is_found || ((i <= TEXT_UNIT || i == TEXT_POOL || i == TEXT_USER) &&
                                text_holds(series->texts[i], query->search));
    }
    return is_found && (query->pid == 0 || query->pid == series->pid) &&
           (!query->within || streq(query->within, "/") ||
            path_below(series->texts[TEXT_CGROUP], query->within)) &&
           series_is_visible(series, &query->viewer);
}

SeriesList history_select(Database *database, const HistoryQuery *query, const char *condition, size_t limit)
{
    CLEANUP(buffer_done) Buffer sql = { 0 };
    const Viewer *viewer = &query->viewer;
    bool sees_all = viewer->all_processes || query->kind == SUBJECT_HOST || query->kind == SUBJECT_CGROUP;
    SeriesList list = { 0 };

    /* A scan of the table is quicker than the index for a long time. The sort is in memory, so it gets the
     * IDs alone; a CROSS JOIN keeps their order. */
    buffer_printf(
        &sql,
        "SELECT " SERIES_COLUMNS
        " FROM (SELECT id AS chosen FROM series s WHERE %s AND stop >= ?2 AND start < ?3"
        " AND (?4 IS NULL OR name = ?4) AND (?5 IS NULL OR group_name = ?5)"
        " AND (?6 IS NULL OR unit = ?6 OR unit = ?6 || '.service')"
        " AND (?7 IS NULL OR instr(container_id, ?7) = 1) AND (?8 IS NULL OR program = ?8)"
        " AND (?9 = 0 OR pid = ?9) AND (?10 OR owner = ?11) AND (?13 IS NULL OR instr(cgroup, ?13) = 1)"
        " AND (%s) ORDER BY start DESC LIMIT ?12) CROSS JOIN series ON id = chosen",
        query->texts[TEXT_NAME] ? "kind = ?1 AND name = ?4"
        : query->kind == SUBJECT_PROCESS && query->since < query->now - ticks_from(DAY_SECONDS) ? "+kind = ?1"
                                                                                                : "kind = ?1",
        condition);
    if (sql.failed)
        database_fail(database, -ENOMEM, NULL);

    CLEANUP(sqlite3_finalizep) Statement *row = database_prepare(database, buffer_text(&sql));
    database_bind(row, "iiitttttiiiit", series_kind_code(query->kind), query->since, query->until,
                  query->texts[TEXT_NAME], query->texts[TEXT_GROUP], query->texts[TEXT_UNIT],
                  query->texts[TEXT_CONTAINER], query->texts[TEXT_PROGRAM], (int64_t)query->pid,
                  (int64_t)sees_all, (int64_t)viewer->uid, (int64_t)MIN(limit, HISTORY_MAX_SERIES),
                  query->within);
    while (database_step(database, row)) {
        Series series = series_from_row(database, row, query->kind);

        if (history_query_matches(query, &series))
            series_list_add(database, &list, &series);
    }
    return list;
}

static void keep_outermost(SeriesList *list)
{
    const Series *top = list->items[0];
    size_t kept = 0;

    for (size_t i = 1; i < list->count; i++)
        if (path_below(top->texts[TEXT_NAME], list->items[i]->texts[TEXT_NAME]))
            top = list->items[i];
    for (size_t i = 0; i < list->count; i++)
        if (streq(list->items[i]->texts[TEXT_NAME], top->texts[TEXT_NAME]))
            list->items[kept++] = list->items[i];
    list->count = kept;
}

int history_select_subject(Database *database, const HistoryQuery *query, SeriesList *ret, Error *error)
{
    const char *const *texts = query->texts;
    bool is_life = query->kind == SUBJECT_PROCESS || query->kind == SUBJECT_POOL;

    *ret = history_select(database, query, "1", is_life ? 1 : HISTORY_MAX_SERIES);
    if (ret->count > 0) {
        keep_outermost(ret);
        series_list_sort(ret);
        return 0;
    }
    if (query->kind == SUBJECT_CGROUP && !texts[TEXT_NAME])
        return error_set(error, -ENOENT,
                         "The history has no %s %.200s. It has only those whose cgroup accounts for memory.",
                         texts[TEXT_UNIT] ? "unit" : "container", texts[TEXT_UNIT] ?: texts[TEXT_CONTAINER]);
    if (query->kind == SUBJECT_HOST)
        return error_set(error, -ENOENT, "The history has nothing from that time.");
    return error_set(error, -ENOENT, "The history has no %s %.100s%s.%s%s",
                     subject_names[query->kind].singular, texts[TEXT_NAME],
                     query->since > 0 ? " in that time" : "", query->viewer.all_processes ? "" : " ",
                     query->viewer.all_processes ? "" : viewer_refuse_processes(&query->viewer).text);
}

void history_narrow(Database *database, const SeriesList *list, HistoryQuery *query)
{
    Tick start = INT64_MAX, stop = 0;

    for (size_t i = 0; i < list->count; i++) {
        start = MIN(start, list->items[i]->start);
        stop = MAX(stop, list->items[i]->stop);
    }
    start = MAX(start, database_run(database, "SELECT min(start) FROM periods", ""));
    query->until = MIN(query->until, MIN(stop, query->now + 1));
    query->since = MIN(MAX(query->since, start), query->until);
}
