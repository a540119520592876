#include "history/periods.h"

/* The year 30,000. */
#define MAX_TICK (INT64_C(1) << 47)

enum {
    SLAB_BYTES = 128 << 10
};

/* A list may have thousands of series. As blocks of their own they would fill every gap in the heap, and what
 * the loop allocates meanwhile would be scattered over pages that then cannot be returned. */
typedef struct Slab {
    struct Slab *next;
    size_t used; /* in words */
    int64_t words[];
} Slab;

/* Where a block lies among the journal's rows. */
typedef struct Piece {
    int64_t series;
    uint32_t offset;
    uint32_t length;
} Piece;

typedef struct Journal {
    Buffer data;
    Piece *pieces;
    size_t count;
    size_t capacity;
} Journal;

typedef struct Scan {
    Database *database;
    const Period *period;
    const SeriesList *wanted;
    BlockVisitor *visit;
    void *context;
    Points points;
} Scan;

typedef struct SpanScan {
    Tick since;
    Tick until;
    SpanVisitor *visit;
    void *context;
} SpanScan;

static void *take_room(SeriesList *list, size_t bytes)
{
    size_t words = (bytes + sizeof(int64_t) - 1) / sizeof(int64_t);
    Slab *slab = list->slabs;

    if (!slab || (slab->used + words) * sizeof(int64_t) > SLAB_BYTES) {
        if (!(slab = malloc(sizeof *slab + MAX(bytes, SLAB_BYTES))))
            return NULL;
        *slab = (Slab){ list->slabs, 0 };
        list->slabs = slab;
    }
    slab->used += words;
    return &slab->words[slab->used - words];
}

void series_list_add(Database *database, SeriesList *list, const Series *series)
{
    Series *room = take_room(list, series_size(series));

    if (!room || array_reserve(&list->items, &list->capacity, list->count + 1, sizeof(Series *)) < 0)
        database_fail(database, -ENOMEM, NULL);
    else
        list->items[list->count++] = series_copy_to(room, series);
}

static int compare_ids(const void *left, const void *right)
{
    int64_t a = (*(const Series *const *)left)->id, b = (*(const Series *const *)right)->id;

    return (a > b) - (a < b);
}

void series_list_sort(SeriesList *list)
{
    if (list->count > 0)
        qsort(list->items, list->count, sizeof(Series *), compare_ids);
}

ssize_t series_list_find(const SeriesList *list, int64_t id)
{
    Series sought, *key = &sought;

    sought.id = id;
    Series **found =
        list->count > 0 ? bsearch(&key, list->items, list->count, sizeof(Series *), compare_ids) : NULL;
    return found ? found - list->items : -1;
}

void series_list_done(SeriesList *list)
{
    for (Slab *slab; (slab = list->slabs);) {
        list->slabs = slab->next;
        free(slab);
    }
    free(list->items);
    *list = (SeriesList){ 0 };
}

Periods periods_read(Database *database)
{
    CLEANUP(sqlite3_finalizep)
    Statement *row =
        database_prepare(database, "SELECT id, start, stop, step, step IS NULL FROM periods ORDER BY id");
    Periods periods = { 0 };

    while (database_step(database, row)) {
        Period period = { sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1),
                          sqlite3_column_int64(row, 2), sqlite3_column_int64(row, 3),
                          sqlite3_column_int(row, 4) };

        if (period.start < 0 || period.stop < period.start || period.stop > MAX_TICK)
            database_fail(database, -EBADMSG, "a period has impossible times");
        else if (array_reserve(&periods.items, &periods.capacity, periods.count + 1, sizeof period) < 0)
            database_fail(database, -ENOMEM, NULL);
        else
            periods.items[periods.count++] = period;
    }
    return periods;
}

void periods_done(Periods *periods)
{
    free(periods->items);
    *periods = (Periods){ 0 };
}

static Bytes read_blob(Database *database, Statement *row, int column)
{
    const unsigned char *data = sqlite3_column_blob(row, column);

    if (!data && sqlite3_errcode(database->handle) == SQLITE_NOMEM)
        database_fail(database, -ENOMEM, NULL);
    return data ? (Bytes){ data, data + sqlite3_column_bytes(row, column) } : (Bytes){ NULL, NULL };
}

static void decode(Scan *scan, Bytes block)
{
    if (!points_decode(&scan->points, scan->period->start, block))
        database_fail(scan->database, -EBADMSG, "a block of points is malformed");
    if (scan->points.failed)
        database_fail(scan->database, -ENOMEM, NULL);
}

static void hand_on(Scan *scan, int64_t series)
{
    if (scan->database->error == 0)
        scan->visit(scan->period, series, &scan->points, scan->context);
    scan->points.count = 0;
}

static void visit_rows(Scan *scan, Statement *row)
{
    while (database_step(scan->database, row)) {
        decode(scan, read_blob(scan->database, row, 1));
        hand_on(scan, sqlite3_column_int64(row, 0));
    }
}

static void visit_blocks(Scan *scan, int64_t kind)
{
    const SeriesList *wanted = scan->wanted;
    Statement *row = scan->database->blocks
                         ?: database_prepare(scan->database, "SELECT series, data FROM blocks WHERE period = "
                                                             "? AND kind = ? AND series BETWEEN ? AND ?");

    /* A visitor may come here again. */
    scan->database->blocks = NULL;
    if (!wanted) {
        database_bind(row, "iiii", scan->period->id, kind, INT64_C(0), INT64_MAX);
        visit_rows(scan, row);
    }
    for (size_t i = 0; wanted && i < wanted->count; i++) {
        const Series *series = wanted->items[i];

        if (series->start > scan->period->stop || series->stop < scan->period->start)
            continue;
        database_bind(row, "iiii", scan->period->id, kind, series->id, series->id);
        visit_rows(scan, row);
    }
    sqlite3_reset(row);
    sqlite3_finalize(scan->database->blocks);
    scan->database->blocks = row;
}

static void index_row(Scan *scan, Journal *journal, Bytes row)
{
    for (uint64_t series = 0, step = 0, length = 0; row.next < row.end; row.next += length) {
        if (!varint_read(&row, &step) || !varint_read(&row, &length) || (series += step) > INT64_MAX ||
            length > (uint64_t)(row.end - row.next) || journal->data.length + length > UINT32_MAX) {
            database_fail(scan->database, -EBADMSG, "a row of the journal is malformed");
            return;
        }
        if (scan->wanted && series_list_find(scan->wanted, (int64_t)series) < 0)
            continue;
        buffer_append(&journal->data, row.next, length);
        if (journal->data.failed ||
            array_reserve(&journal->pieces, &journal->capacity, journal->count + 1, sizeof(Piece)) < 0) {
            database_fail(scan->database, -ENOMEM, NULL);
            return;
        }
        journal->pieces[journal->count++] =
            (Piece){ (int64_t)series, (uint32_t)(journal->data.length - length), (uint32_t)length };
    }
}

static int compare_pieces(const void *left, const void *right)
{
    const Piece *a = left, *b = right;

    if (a->series != b->series)
        return a->series < b->series ? -1 : 1;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static void visit_journal(Scan *scan, int64_t kind)
{
    CLEANUP(sqlite3_finalizep)
    Statement *row = database_prepare(
        scan->database, "SELECT data FROM journal WHERE period = ? AND kind = ? ORDER BY rowid");
    Journal journal = { .count = 0 };

    database_bind(row, "ii", scan->period->id, kind);
    while (database_step(scan->database, row))
        index_row(scan, &journal, read_blob(scan->database, row, 0));
    if (journal.count > 0)
        qsort(journal.pieces, journal.count, sizeof(Piece), compare_pieces);
    for (size_t i = 0; i < journal.count; i++) {
        const Piece *piece = &journal.pieces[i];
        const unsigned char *block = (const unsigned char *)buffer_text(&journal.data) + piece->offset;

        decode(scan, (Bytes){ block, block + piece->length });
        if (i + 1 == journal.count || piece[1].series != piece->series)
            hand_on(scan, piece->series);
    }
    buffer_done(&journal.data);
    free(journal.pieces);
}

void period_visit(Database *database, const Period *period, SubjectKind kind, const SeriesList *wanted,
                  BlockVisitor *visit, void *context)
{
    Scan scan = { database, period, wanted, visit, context, .points.count = 0 };

    (period->is_journaled ? visit_journal : visit_blocks)(&scan, series_kind_code(kind));
    points_done(&scan.points);
}

void points_visit_spans(const Period *period, int64_t series, const Points *points, Tick since, Tick until,
                        SpanVisitor *visit, void *context)
{
    for (size_t i = 0; i < points->count; i++) {
        const Point *point = &points->items[i];
        Tick stop = i + 1 < points->count ? point[1].tick : period->stop;
        Span span = { MAX(point->tick, since), MIN(stop, until), (double)point->low_kib * KIB,
                      (double)point->high_kib * KIB };

        if (point->high_kib != ABSENT && span.start < span.stop)
            visit(series, &span, context);
    }
}

static void cut_into_spans(const Period *period, int64_t series, Points *points, void *context)
{
    const SpanScan *scan = context;

    points_visit_spans(period, series, points, scan->since, scan->until, scan->visit, scan->context);
}

void spans_visit(Database *database, SubjectKind kind, const SeriesList *wanted, Tick since, Tick until,
                 SpanVisitor *visit, void *context)
{
    CLEANUP(periods_done) Periods periods = periods_read(database);

    for (size_t i = 0; i < periods.count && (!wanted || wanted->count > 0); i++)
        if (periods.items[i].start < until && periods.items[i].stop > since)
            period_visit(database, &periods.items[i], kind, wanted, cut_into_spans,
                         &(SpanScan){ since, until, visit, context });
}
