#include "history/series.h"

enum {
    FIRST_TEXT_COLUMN = 12
};

const char *const series_text_names[TEXT_COUNT] = {
    "name",   "comm", "program", "group",   "unit",    "container_id", "pod_uid",
    "cgroup", "pool", "user",    "runtime", "version", "ending",
};

int64_t series_kind_code(SubjectKind kind)
{
    return subject_kind_letters[kind];
}

static int64_t read_number(Statement *row, int column)
{
    return sqlite3_column_int64(row, column);
}

/* Whatever the file holds, a difference of two times must not overflow. */
static Tick read_tick(Statement *row, int column)
{
    return MAX(read_number(row, column), 0);
}

Series series_from_row(Database *database, Statement *row, SubjectKind kind)
{
    Series series = { .id = read_number(row, 0),
                      .kind = kind,
                      .birth = read_number(row, 2),
                      .start = read_tick(row, 3),
                      .stop = read_tick(row, 4),
                      .peak_kib = read_number(row, 5),
                      .limit_kib = read_number(row, 6),
                      .is_new = read_number(row, 7),
                      .owner = (uid_t)read_number(row, 8),
                      .pid = (pid_t)read_number(row, 9),
                      .parent = (pid_t)read_number(row, 10),
                      .uid = (uid_t)read_number(row, 11) };

    for (int i = 0; i < TEXT_COUNT; i++) {
        const char *text = (const char *)sqlite3_column_text(row, FIRST_TEXT_COLUMN + i);

        if (!text && sqlite3_errcode(database->handle) == SQLITE_NOMEM)
            database_fail(database, -ENOMEM, NULL);
        series.texts[i] = text ?: "";
    }
    return series;
}

void series_bind(const Series *series, Statement *statement)
{
    database_bind(statement, "iiiiiiiiiii", series_kind_code(series->kind), series->birth, series->start,
                  series->stop, series->peak_kib, series->limit_kib, (int64_t)series->is_new,
                  (int64_t)series->owner, (int64_t)series->pid, (int64_t)series->parent,
                  (int64_t)series->uid);
    for (int i = 0; statement && i < TEXT_COUNT; i++)
        sqlite3_bind_text(statement, FIRST_TEXT_COLUMN + i, series->texts[i], -1, SQLITE_STATIC);
}

size_t series_size(const Series *series)
{
    size_t size = sizeof *series;

    for (int i = 0; i < TEXT_COUNT; i++)
        size += strlen(series->texts[i]) + 1;
    return size;
}

Series *series_copy_to(Series *copy, const Series *series)
{
    char *next = (char *)(copy + 1);

    *copy = *series;
    for (int i = 0; i < TEXT_COUNT; i++) {
        copy->texts[i] = next;
        next = stpcpy(next, series->texts[i]) + 1;
    }
    return copy;
}

Series *series_copy(const Series *series)
{
    Series *copy = malloc(series_size(series));

    return copy ? series_copy_to(copy, series) : NULL;
}

bool series_is_visible(const Series *series, const Viewer *viewer)
{
    return series->kind == SUBJECT_HOST || series->kind == SUBJECT_CGROUP ||
           viewer_sees_processes_of(viewer, series->owner);
}

static void render_texts(Json *json, const Series *series, SeriesText first, SeriesText last)
{
    for (SeriesText text = first; text <= last; text++)
        json_string(json, series_text_names[text], series->texts[text]);
}

static void render_life(Json *json, const Series *series, const Viewer *viewer)
{
    json_number(json, "ppid", series->parent, 0);
    json_number(json, "uid", series->uid != UID_UNKNOWN ? (double)series->uid : NAN, 0);
    render_texts(json, series, TEXT_USER, TEXT_RUNTIME);
    /* It comes from /proc/PID/exe. */
    json_string(json, "version",
                viewer_sees_stacks_of(viewer, series->owner) ? series->texts[TEXT_VERSION] : NULL);
    json_number(json, "start_time_seconds", ticks_to_seconds(series->start), 2);
    json_number(json, "end_time_seconds",
                series->stop != STILL_RUNNING ? ticks_to_seconds(series->stop) : NAN, 2);
    render_texts(json, series, TEXT_ENDING, TEXT_ENDING);
    json_number(json, fields[FIELD_PEAK].name, (double)series->peak_kib * KIB, 0);
}

void series_render(Json *json, const Series *series, const Viewer *viewer)
{
    if (series->kind == SUBJECT_GROUP) {
        render_texts(json, series, TEXT_GROUP, TEXT_GROUP);
    } else if (series->kind == SUBJECT_CGROUP) {
        render_texts(json, series, TEXT_UNIT, TEXT_CGROUP);
    } else if (series->kind != SUBJECT_HOST) {
        json_number(json, "pid", series->pid, 0);
        render_texts(json, series, TEXT_COMM, series->kind == SUBJECT_POOL ? TEXT_POOL : TEXT_CGROUP);
    }
    if (series->kind == SUBJECT_PROCESS)
        render_life(json, series, viewer);
}
