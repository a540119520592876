#include "history/writer.h"

#include <fcntl.h>
#include <stdio.h>

#include "history/upkeep.h"

enum {
    KIND_BITS = 3,
    /* The report of a kill may come this long after the exit. */
    REPORT_TICKS = 120 * TICKS_PER_SECOND,
    MAX_EARLIER_RUNS = 20,
};

typedef struct Entry {
    SubjectKind kind;
    int64_t series;
    const Segment *segment;
} Entry;

HistoryWriter *history_writer_new(int folder_fd)
{
    HistoryWriter *writer = calloc(1, sizeof *writer);

    if (writer)
        writer->folder_fd = folder_fd;
    else
        close(folder_fd);
    return writer;
}

void history_writer_free(HistoryWriter *writer)
{
    if (!writer)
        return;
    database_close(&writer->database);
    hashmap_done(&writer->id_by_serial);
    close(writer->folder_fd);
    free(writer);
}

/* The runs since the last that ran out of memory, or is not known to have ended well. */
static Precedent find_precedent(Database *database, const Series *series)
{
    CLEANUP(sqlite3_finalizep)
    Statement *row = database_prepare(
        database, "SELECT peak, stop - start, ending = '" ENDING_EXITED "' FROM series WHERE peak >= 8192 AND"
                  " program = ? AND +kind = ? AND group_name = ? AND uid = ? AND stop < ? AND"
                  " ending != '" ENDING_UNSEEN "' AND (stop >= start + ? OR ending != '" ENDING_EXITED "')"
                  " ORDER BY stop DESC LIMIT ?");
    Precedent precedent = { 0 };

    database_bind(row, "titiiii", series->texts[TEXT_PROGRAM], series_kind_code(SUBJECT_PROCESS),
                  series->texts[TEXT_GROUP], (int64_t)series->uid, STILL_RUNNING, (int64_t)BRIEF_TICKS,
                  (int64_t)MAX_EARLIER_RUNS);
    while (database_step(database, row) && sqlite3_column_int(row, 2))
        precedent_add(&precedent, sqlite3_column_double(row, 0) * KIB,
                      sqlite3_column_double(row, 1) / TICKS_PER_SECOND);
    return precedent;
}

/* A process that the last daemon knew goes on in the same row. A kill may be on record before the exit. */
static void write_descriptions(HistoryWriter *writer, const Batch *batch)
{
    Database *database = &writer->database;
    CLEANUP(sqlite3_finalizep)
    Statement *upsert =
        batch->description_count == 0
            ? NULL
            : database_prepare(
                  database,
                  "INSERT INTO series (" SERIES_COLUMNS
                  ") VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10,"
                  " ?11, ?12, ?13, ?14, ?15, ?16, ?17, ?18, ?19, ?20, ?21, ?22, ?23, ?24) ON CONFLICT DO "
                  "UPDATE SET"
                  " start = iif(pid, ?3, min(start, ?3)), stop = ?4, peak = max(peak, ?5), own_limit = ?6,"
                  " owner = ?8, ppid = iif(ppid, ppid, ?10), uid = ?11, comm = ?13, program = ?14, "
                  "group_name = ?15,"
                  " unit = ?16, container_id = ?17, pod_uid = ?18, cgroup = ?19, user = ?21, runtime = ?22,"
                  " version = iif(?23 = '', version, ?23),"
                  " ending = iif(ending IN ('', '" ENDING_UNSEEN "'), ?24, ending) RETURNING id");

    for (size_t i = 0; i < batch->description_count; i++) {
        const Description *description = &batch->descriptions[i];

        series_bind(description->series, upsert);
        if (!database_step(database, upsert))
            return;

        uintptr_t value = (uintptr_t)sqlite3_column_int64(upsert, 0) << KIND_BITS | description->series->kind;
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): the map holds numbers */
        if (hashmap_put(&writer->id_by_serial, description->serial, (void *)value) < 0)
            database_fail(database, -ENOMEM, NULL);
        database_step(database, upsert);
    }
}

static void write_casualty(Database *database, const Casualty *casualty)
{
    database_run(database,
                 "UPDATE series SET ending = ? WHERE id = (SELECT id FROM series WHERE kind = ? AND"
                 " name = CAST(? AS TEXT) AND start <= ?4 AND +stop >= ?4 - ?5 ORDER BY start DESC)",
                 "tiiii", casualty->ending, series_kind_code(SUBJECT_PROCESS), (int64_t)casualty->pid,
                 casualty->tick, (int64_t)REPORT_TICKS);
}

static int compare_entries(const void *left, const void *right)
{
    const Entry *a = left, *b = right;

    if (a->kind != b->kind)
        return a->kind < b->kind ? -1 : 1;
    if (a->series != b->series)
        return a->series < b->series ? -1 : 1;
    return (a->segment > b->segment) - (a->segment < b->segment);
}

static Point point_of(const Segment *segment, double boot_unix_time)
{
    Tick tick = ticks_from(boot_unix_time + segment->time);

    return isnan(segment->high_bytes)
               ? (Point){ tick, ABSENT, ABSENT }
               : (Point){ tick, (int64_t)(fmin(fmax(segment->low_bytes, 0), 0x1p60) / KIB),
                          (int64_t)ceil(fmin(fmax(segment->high_bytes, 0), 0x1p60) / KIB) };
}

/* Appends the blocks of the entries that have the first one's kind. Returns how many those are. */
static size_t encode_row(const Entry *entries, size_t count, Tick origin, double boot_unix_time, Buffer *row)
{
    CLEANUP(points_done) Points points = { 0 };
    CLEANUP(buffer_done) Buffer block = { 0 };
    int64_t previous = 0;
    size_t i = 0;

    for (; i < count && entries[i].kind == entries->kind; i++) {
        points_add(&points, point_of(entries[i].segment, boot_unix_time));
        if (i + 1 < count && entries[i + 1].series == entries[i].series)
            continue;
        points_encode(&points, origin, &block);
        varint_append(row, (uint64_t)(entries[i].series - previous));
        varint_append(row, block.length);
        buffer_append(row, buffer_text(&block), block.length);
        row->failed |= block.failed;
        previous = entries[i].series;
        points.count = 0;
        buffer_clear(&block);
    }
    return i;
}

/* To the newest period. Subjects that were never described are left out. */
static void write_segments(HistoryWriter *writer, const Segments *segments, Tick origin,
                           double boot_unix_time)
{
    CLEANUP(freep) Entry *entries = calloc(segments->count + 1, sizeof *entries);
    size_t count = 0;

    if (!entries) {
        database_fail(&writer->database, -ENOMEM, NULL);
        return;
    }
    for (size_t i = 0; i < segments->count; i++) {
        uintptr_t value = (uintptr_t)hashmap_get(&writer->id_by_serial, segments->items[i].serial);

        if (value != 0)
            entries[count++] =
                (Entry){ value % (1 << KIND_BITS), (int64_t)(value >> KIND_BITS), &segments->items[i] };
    }
    qsort(entries, count, sizeof *entries, compare_entries);
    for (size_t done = 0; done < count;) {
        CLEANUP(buffer_done) Buffer row = { 0 };
        int64_t kind = series_kind_code(entries[done].kind);

        done += encode_row(entries + done, count - done, origin, boot_unix_time, &row);
        if (row.failed)
            database_fail(&writer->database, -ENOMEM, NULL);
        database_run(&writer->database, "INSERT INTO journal SELECT max(id), ?, ? FROM periods", "ib", kind,
                     &row);
    }
}

static void open_period(Database *database, Tick start, Tick stop)
{
    database_run(database, "INSERT INTO periods (start, stop) VALUES (?, ?)", "ii", start, stop);
}

static void write_past(HistoryWriter *writer, const Batch *batch)
{
    Tick start = batch->start, stop = 0;

    if (batch->past.count == 0 || database_run(&writer->database, "SELECT count(*) FROM periods", "") > 0)
        return;
    for (size_t i = 0; i < batch->past.count; i++) {
        Tick tick = ticks_from(batch->boot_unix_time + batch->past.items[i].time);

        start = MAX(MIN(start, tick), 0);
        stop = MAX(stop, tick);
    }
    open_period(&writer->database, start, MAX(start, stop));
    write_segments(writer, &batch->past, start, batch->boot_unix_time);
}

static void close_all_series(HistoryWriter *writer)
{
    hashmap_done(&writer->id_by_serial);
    for (SubjectKind kind = 0; kind < SUBJECT_KIND_COUNT; kind++)
        database_run(&writer->database,
                     "UPDATE series SET ending = iif(ending = '', '" ENDING_UNSEEN
                     "', ending), stop = max(start,"
                     " coalesce((SELECT stop FROM periods ORDER BY id DESC), 0)) WHERE kind = ? AND stop = ?",
                     "ii", series_kind_code(kind), STILL_RUNNING);
}

static void write_batch(HistoryWriter *writer, Batch *batch)
{
    Database *database = &writer->database;

    database_run(database, "BEGIN IMMEDIATE", "");
    if (batch->restarts)
        close_all_series(writer);
    write_descriptions(writer, batch);
    for (size_t i = 0; i < batch->casualty_count; i++)
        write_casualty(database, &batch->casualties[i]);
    for (size_t i = 0; i < batch->description_count; i++)
        if (batch->descriptions[i].wants_precedent)
            batch->descriptions[i].precedent = find_precedent(database, batch->descriptions[i].series);
    write_past(writer, batch);
    if (batch->opens_period)
        open_period(database, batch->start, batch->stop);
    else
        database_run(database, "UPDATE periods SET stop = ? WHERE id = (SELECT max(id) FROM periods)", "i",
                     batch->stop);
    write_segments(writer, &batch->segments, batch->start, batch->boot_unix_time);
    database_run(database, "COMMIT", "");

    for (size_t i = 0; database->error == 0 && i < batch->description_count; i++)
        if (batch->descriptions[i].series->stop != STILL_RUNNING)
            hashmap_remove(&writer->id_by_serial, batch->descriptions[i].serial);
}

int history_write(HistoryWriter *writer, Batch *batch, const HistorySettings *settings, Error *error)
{
    Database *database = &writer->database;

    if (database->handle && database_has_moved(database)) {
        database_close(database);
        writer->is_in_step = false;
    }
    database->error = 0;
    if (!database->handle && database_open_for_writing(database, writer->folder_fd))
        writer->is_in_step = false;
    if (database->error == 0 && !writer->is_in_step && !batch->restarts)
        return -ESTALE;

    /* First, since it makes room. If it has none to work in, the batch may still fit. */
    history_upkeep(database, settings);
    if (database->error == -ENOSPC && database->handle) {
        sqlite3_exec(database->handle, "ROLLBACK", NULL, NULL, NULL);
        database->error = 0;
    }
    write_batch(writer, batch);
    if (database->error < 0) {
        database_close(database);
        *error = database->cause;
        return database->error == -ESTALE ? -EIO : database->error;
    }
    writer->is_in_step = true;
    sqlite3_db_release_memory(database->handle);
    return 0;
}

int history_set_aside(HistoryWriter *writer, const char *suffix)
{
    static const char *const endings[] = { "", "-wal", "-shm" };

    database_close(&writer->database);
    writer->is_in_step = false;
    for (size_t i = 0; i < ARRAY_SIZE(endings); i++) {
        char name[32], aside[64];

        snprintf(name, sizeof name, HISTORY_FILE "%s", endings[i]);
        snprintf(aside, sizeof aside, HISTORY_FILE ".%s%s", suffix, endings[i]);
        unlinkat(writer->folder_fd, aside, 0);
        if (renameat(writer->folder_fd, name, writer->folder_fd, aside) < 0 && errno != ENOENT)
            return -errno;
    }
    return 0;
}
