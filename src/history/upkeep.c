#include "history/upkeep.h"

#include <stdio.h>

#include "history/periods.h"

enum {
    DAY_TICKS = 86400 * TICKS_PER_SECOND,
    /* After a day, and when room is short. */
    FINE_STEP = 60 * TICKS_PER_SECOND,
    COARSE_STEP = 900 * TICKS_PER_SECOND,
};

/* Of max_bytes. The rest is for the write-ahead log, and for a day's blocks while they are merged. */
#define USED_SHARE 0.8
#define FILE_SHARE 0.9

typedef struct Rewrite {
    Database *database;
    Statement *insert;
    const Period *target;
    SubjectKind kind;
    Points points;
    Buffer block;
} Rewrite;

static Rewrite rewrite_begin(Database *database, const Period *target)
{
    database_run(database, "BEGIN IMMEDIATE", "");
    return (Rewrite){ database, database_prepare(database, "REPLACE INTO blocks VALUES (?, ?, ?, ?)"), target,
                      .kind = 0 };
}

static void rewrite_end(Rewrite *rewrite, Tick stop, Tick step)
{
    sqlite3_finalize(rewrite->insert);
    points_done(&rewrite->points);
    buffer_done(&rewrite->block);
    database_run(rewrite->database, "UPDATE periods SET stop = ?, step = ? WHERE id = ?", "iii", stop, step,
                 rewrite->target->id);
    database_run(rewrite->database, "COMMIT", "");
}

static void write_block(const Period *period, int64_t series, Points *points, void *context)
{
    Rewrite *rewrite = context;

    buffer_clear(&rewrite->block);
    points_encode(points, period->start, &rewrite->block);
    if (rewrite->block.failed)
        database_fail(rewrite->database, -ENOMEM, NULL);
    database_bind(rewrite->insert, "iiib", period->id, series_kind_code(rewrite->kind), series,
                  &rewrite->block);
    database_step(rewrite->database, rewrite->insert);
}

static void sort_journal(Database *database, const Period *period)
{
    Rewrite rewrite = rewrite_begin(database, period);

    for (; rewrite.kind < SUBJECT_KIND_COUNT; rewrite.kind++)
        period_visit(database, period, rewrite.kind, NULL, write_block, &rewrite);
    database_run(database, "DELETE FROM journal WHERE period = ?", "i", period->id);
    rewrite_end(&rewrite, period->stop, 0);
}

static void append_block(const Period *period, UNUSED int64_t series, Points *points, void *context)
{
    Points *all = &((Rewrite *)context)->points;

    for (size_t i = 0; i < points->count; i++)
        points_add(all, points->items[i]);
    points_add(all, (Point){ period->stop, ABSENT, ABSENT });
}

/* The mark of absence at the end of one period gives way if the next goes on at once. */
static void merge_series(Rewrite *rewrite, size_t count, int64_t id, Tick step)
{
    Series series = { .id = id, .stop = STILL_RUNNING }, *pointer = &series;

    rewrite->points.count = 0;
    for (size_t i = 0; i < count; i++)
        period_visit(rewrite->database, rewrite->target + i, rewrite->kind,
                     &(SeriesList){ &pointer, 1, 1, NULL }, append_block, rewrite);
    points_thin(&rewrite->points, step);
    write_block(rewrite->target, id, &rewrite->points, rewrite);
}

static void delete_periods(Database *database, int64_t first_id, int64_t last_id)
{
    database_run(database, "DELETE FROM blocks WHERE period BETWEEN ? AND ?", "ii", first_id, last_id);
    database_run(database, "DELETE FROM journal WHERE period BETWEEN ? AND ?", "ii", first_id, last_id);
    database_run(database, "DELETE FROM periods WHERE id BETWEEN ? AND ?", "ii", first_id, last_id);
}

/* Makes one thinned period of some that follow each other. */
static void merge(Database *database, const Period *first, size_t count, Tick step)
{
    const Period *last = first + count - 1;
    Rewrite rewrite = rewrite_begin(database, first);

    database_run(
        database,
        "DELETE FROM series WHERE kind = ? AND stop BETWEEN ? AND ? AND stop < start + ? AND peak < ?"
        " AND ending = '" ENDING_EXITED "'",
        "iiiii", series_kind_code(SUBJECT_PROCESS), first->start, last->stop, (int64_t)BRIEF_TICKS,
        (int64_t)BRIEF_KIB);
    database_run(database,
                 "DELETE FROM blocks WHERE period BETWEEN ? AND ? AND series NOT IN (SELECT id FROM series)",
                 "ii", first->id, last->id);

    /* Sorting takes in all rows before the first comes out, so the writes do not disturb it. */
    Statement *row = database_prepare(
        database,
        "SELECT DISTINCT series FROM blocks WHERE period BETWEEN ? AND ? AND kind = ? ORDER BY +series");
    for (; rewrite.kind < SUBJECT_KIND_COUNT; rewrite.kind++)
        for (database_bind(row, "iii", first->id, last->id, series_kind_code(rewrite.kind));
             database_step(database, row);)
            merge_series(&rewrite, count, sqlite3_column_int64(row, 0), step);
    sqlite3_finalize(row);
    delete_periods(database, first->id + 1, last->id);
    rewrite_end(&rewrite, last->stop, step);
}

static void expire(Database *database, const Period *period)
{
    database_run(database, "BEGIN IMMEDIATE", "");
    delete_periods(database, period->id, period->id);
    for (SubjectKind kind = 0; kind < SUBJECT_KIND_COUNT; kind++)
        database_run(database,
                     "DELETE FROM series WHERE kind = ? AND stop < (SELECT min(start) FROM periods)", "i",
                     series_kind_code(kind));
    database_run(database, "COMMIT", "");
}

/* The time that has been recorded since its end. A wrong clock cannot make that long. */
static Tick age_of(const Periods *periods, size_t index)
{
    Tick age = 0;

    while (++index < periods->count)
        age += periods->items[index].stop - periods->items[index].start;
    return age;
}

/* How many periods from this one make up a day. */
static size_t count_day(const Periods *periods, size_t first)
{
    const Period *items = periods->items;
    size_t end = first + 1;

    while (end < periods->count && items[end].step == 0 && items[end].start >= items[end - 1].stop &&
           items[end].stop - items[first].start <= DAY_TICKS)
        end++;
    return end - first;
}

static double used_bytes(Database *database)
{
    int64_t pages =
        database_run(database, "PRAGMA page_count", "") - database_run(database, "PRAGMA freelist_count", "");

    return (double)pages * (double)database_run(database, "PRAGMA page_size", "");
}

/* Returns whether it did something. The newest period is left alone. */
static bool take_step(Database *database, const HistorySettings *settings)
{
    CLEANUP(periods_done) Periods periods = periods_read(database);
    bool is_full = used_bytes(database) > USED_SHARE * settings->max_bytes;
    size_t journaled = 0, whole = 0, fine = 0;
    const Period *items = periods.items;

    if (periods.count < 2)
        return false;
    while (journaled < periods.count - 1 && !items[journaled].is_journaled)
        journaled++;
    while (whole < periods.count - 1 && items[whole].step != 0)
        whole++;
    while (fine < whole && items[fine].step != FINE_STEP)
        fine++;

    size_t day = count_day(&periods, whole);
    if (age_of(&periods, 0) >= ticks_from(settings->keep_seconds) || (is_full && fine == whole))
        expire(database, items);
    else if (is_full)
        merge(database, &items[fine], 1, COARSE_STEP);
    else if (journaled < periods.count - 1)
        sort_journal(database, &items[journaled]);
    else if (age_of(&periods, whole + day - 1) >= DAY_TICKS)
        merge(database, &items[whole], day, FINE_STEP);
    else
        return false;
    return true;
}

void history_upkeep(Database *database, const HistorySettings *settings)
{
    double page_bytes = (double)database_run(database, "PRAGMA page_size", "");
    bool has_changed = false;
    char sql[64];

    /* The file itself may be as large as it is, and grows no further than this. */
    snprintf(sql, sizeof sql, "PRAGMA max_page_count = %.0f",
             FILE_SHARE * settings->max_bytes / MAX(page_bytes, 1));
    database_run(database, sql, "");
    while (database->error == 0 && take_step(database, settings))
        has_changed = true;
    if (has_changed && page_bytes * (double)database_run(database, "PRAGMA page_count", "") >
                           FILE_SHARE * settings->max_bytes) {
        database_run(database, "PRAGMA incremental_vacuum", "");
        database_run(database, "PRAGMA wal_checkpoint(TRUNCATE)", "");
    }
}
