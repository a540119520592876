/* One subject's consumption over time, in even steps. */

#include "history/query.h"

typedef struct Bucket {
    double low_bytes;
    double high_bytes;
    bool is_used;
} Bucket;

typedef struct Course {
    Tick since;
    Tick step;
    Bucket *buckets;
} Course;

static void add_span(UNUSED int64_t series, const Span *span, void *context)
{
    const Course *course = context;

    for (Tick i = (span->start - course->since) / course->step; course->since + i * course->step < span->stop;
         i++) {
        Bucket *bucket = &course->buckets[i];

        *bucket = (Bucket){ bucket->is_used ? MIN(bucket->low_bytes, span->low_bytes) : span->low_bytes,
                            MAX(bucket->high_bytes, span->high_bytes), true };
    }
}

/* A gap is one point without figures. */
static void render_points(Json *json, const Course *course, size_t count)
{
    json_open_array(json, "points");
    for (size_t i = 0; i < count; i++) {
        const Bucket *bucket = &course->buckets[i];

        if (!bucket->is_used && i > 0 && !bucket[-1].is_used)
            continue;
        json_open_object(json, NULL);
        json_number(json, "time", ticks_to_seconds(course->since + (Tick)i * course->step), 3);
        json_number(json, fields[FIELD_CONSUMPTION].name, bucket->is_used ? bucket->high_bytes : NAN, 0);
        json_number(json, "low_bytes", bucket->is_used ? bucket->low_bytes : NAN, 0);
        json_close_object(json);
    }
    json_close_array(json);
}

int answer_series(Database *database, const HistoryQuery *asked, Json *json, Error *error)
{
    CLEANUP(series_list_done) SeriesList list = { 0 };
    HistoryQuery query = *asked;

    int r = history_select_subject(database, asked, &list, error);
    if (r < 0)
        return r;
    history_narrow(database, &list, &query);

    Tick length = query.until - query.since,
         step = MAX((length + (Tick)query.limit - 1) / (Tick)query.limit, 1);
    CLEANUP(freep) Bucket *buckets = calloc(query.limit, sizeof *buckets);
    Course course = { query.since, step, buckets };
    if (!buckets) {
        database_fail(database, -ENOMEM, NULL);
        return 0;
    }
    spans_visit(database, query.kind, &list, query.since, query.until, add_span, &course);

    json_number(json, "time", ticks_to_seconds(query.now), 3);
    json_string(json, "subject", subject_names[query.kind].singular);
    series_render(json, list.items[list.count - 1], &query.viewer);
    json_number(json, "since", ticks_to_seconds(query.since), 3);
    json_number(json, "until", ticks_to_seconds(query.until), 3);
    json_number(json, "step_seconds", ticks_to_seconds(step), 3);
    render_points(json, &course, (size_t)((length + step - 1) / step));
    if (query.kind == SUBJECT_HOST)
        history_render_risers(database, &query, json);
    return 0;
}
