/* The table of subjects as it was at one moment, and the list of lives. */

#include "history/query.h"

typedef struct Row {
    int64_t series;
    size_t order;
    Span span;
    double rank;
} Row;

typedef struct Rows {
    Database *database;
    Tick tick;
    Row *items;
    size_t count;
    size_t capacity;
} Rows;

static void rows_done(Rows *rows)
{
    free(rows->items);
}

static void add_row(int64_t series, const Span *span, void *context)
{
    Rows *rows = context;

    if (array_reserve(&rows->items, &rows->capacity, rows->count + 1, sizeof(Row)) < 0) {
        database_fail(rows->database, -ENOMEM, NULL);
        return;
    }
    rows->items[rows->count] = (Row){ series, rows->count, *span, 0 };
    rows->count++;
}

static int compare_ranks(const void *left, const void *right)
{
    const Row *a = left, *b = right;

    if (a->rank != b->rank)
        return a->rank > b->rank ? -1 : 1;
    return a->order < b->order ? -1 : 1;
}

/* Where the clock was set back, the later recording counts. */
static int find_period(const Periods *periods, const HistoryQuery *query, Tick *tick, const Period **ret,
                       Error *error)
{
    Tick before = -1, after = INT64_MAX;

    for (size_t i = periods->count; i-- > 0;) {
        const Period *period = &periods->items[i];

        /* The latest poll stands for the present. */
        if (i == periods->count - 1 && *tick >= period->stop && period->stop >= query->now)
            *tick = period->stop - 1;
        if (period->start <= *tick && *tick < period->stop) {
            *ret = period;
            return 0;
        }
        before = period->stop <= *tick ? MAX(before, period->stop) : before;
        after = period->start > *tick ? MIN(after, period->start) : after;
    }
    if (before < 0 && after < INT64_MAX)
        return error_set(error, -ENOENT, "The history begins %s after that.",
                         format_duration(ceil(ticks_to_seconds(after - *tick))).text);
    return error_set(error, -ENOENT, "The history has a gap then, in which the daemon did not record.");
}

static void add_block(const Period *period, int64_t series, Points *points, void *context)
{
    Rows *rows = context;

    points_visit_spans(period, series, points, rows->tick, rows->tick + 1, add_row, rows);
}

static bool read_series(Database *database, Statement *statement, SubjectKind kind, int64_t id, Series *ret)
{
    database_bind(statement, "i", id);
    if (!database_step(database, statement))
        return false;
    *ret = series_from_row(database, statement, kind);
    return true;
}

static void render_sizes(Json *json, const Span *span)
{
    json_number(json, fields[FIELD_CONSUMPTION].name, span->high_bytes, 0);
    json_number(json, "low_bytes", span->low_bytes, 0);
}

static void render_rows(Rows *rows, const HistoryQuery *query, Json *json)
{
    CLEANUP(sqlite3_finalizep)
    Statement *statement =
        database_prepare(rows->database, "SELECT " SERIES_COLUMNS " FROM series WHERE id = ?");
    size_t total = 0;
    Series series;

    for (size_t i = 0; i < rows->count; i++) {
        Row row = rows->items[i];

        if (!read_series(rows->database, statement, query->kind, row.series, &series) ||
            !history_query_matches(query, &series))
            continue;
        row.rank =
            (query->by_peak ? (double)series.peak_kib : row.span.high_bytes) * (query->ascending ? -1 : 1);
        rows->items[total++] = row;
    }
    if (total > 0)
        qsort(rows->items, total, sizeof(Row), compare_ranks);

    json_number(json, "total", (double)total, 0);
    json_open_array(json, subject_names[query->kind].plural);
    for (size_t i = 0; i < MIN(total, query->limit); i++) {
        if (!read_series(rows->database, statement, query->kind, rows->items[i].series, &series))
            continue;
        series.peak_kib = MAX(series.peak_kib, (int64_t)(rows->items[i].span.high_bytes / KIB));
        json_open_object(json, NULL);
        series_render(json, &series, &query->viewer);
        render_sizes(json, &rows->items[i].span);
        json_close_object(json);
    }
    json_close_array(json);
}

int answer_moment(Database *database, const HistoryQuery *query, Json *json, Error *error)
{
    CLEANUP(periods_done) Periods periods = periods_read(database);
    CLEANUP(rows_done) Rows rows = { database, .tick = query->since };
    const Period *period = NULL;

    int r = find_period(&periods, query, &rows.tick, &period, error);
    if (r < 0 || !period)
        return r;
    /* Thinned periods have gaps inside them, which the host shows. */
    CLEANUP(series_list_done)
    SeriesList host = history_select(
        database,
        &(HistoryQuery){ SUBJECT_HOST, .since = period->start, period->stop + 1, { [TEXT_NAME] = "" } }, "1",
        HISTORY_MAX_SERIES);
    series_list_sort(&host);
    period_visit(database, period, SUBJECT_HOST, &host, add_block, &rows);
    if (rows.count == 0 && (period->step > 0 || query->kind == SUBJECT_HOST))
        return error_set(error, -ENOENT, "The history has a gap then, in which the daemon did not record.");

    json_number(json, "time", ticks_to_seconds(rows.tick), 3);
    if (query->kind == SUBJECT_HOST) {
        render_sizes(json, &rows.items[0].span);
        return 0;
    }
    rows.count = 0;
    period_visit(database, period, query->kind, NULL, add_block, &rows);
    render_rows(&rows, query, json);
    return 0;
}

int answer_lives(Database *database, const HistoryQuery *query, Json *json, UNUSED Error *error)
{
    CLEANUP(series_list_done) SeriesList lives = history_select(database, query, "1", query->limit + 1);

    json_number(json, "time", ticks_to_seconds(query->now), 3);
    json_bool(json, "truncated", lives.count > query->limit);
    json_open_array(json, "lives");
    for (size_t i = 0; i < MIN(lives.count, query->limit); i++) {
        json_open_object(json, NULL);
        series_render(json, lives.items[i], &query->viewer);
        json_close_object(json);
    }
    json_close_array(json);
    return 0;
}
