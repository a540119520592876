/* One subject over time, divided among its largest parts.
 *
 * Parts have their peaks at different times, so a sum of peaks would be too high. Each step therefore shows
 * the one moment at which the whole was largest. */

#include "history/host-parts.h"
#include "history/query.h"
#include "runtime/info.h"

enum {
    MAX_SHOWN = 8,
    MIN_STEP_TICKS = 32,
    MAX_SOURCES = 2,
};

typedef struct Moment {
    Tick tick;
    double bytes; /* NAN in a gap */
} Moment;

typedef struct Part {
    const Series *series; /* the first with its name */
    const char *kind;
    const char *name;
    double most_bytes;
    double *bytes; /* at each moment, if it is shown */
} Part;

/* Series of one kind, and the parts that they make up. */
typedef struct Source {
    SubjectKind kind;
    SeriesList list;
    Part *parts;     /* beside the list */
    Part **by_index; /* likewise; series of one name share the first */
} Source;

typedef struct Division {
    Database *database;
    HistoryQuery query;
    Tick origin;
    Tick step;
    size_t count;
    Moment *moments;

    Source sources[MAX_SOURCES];
    size_t source_count;
    Source host;
    const Source *visited;

    Part *shown[MAX_SHOWN];
    size_t shown_count;
    Part others;
} Division;

static void source_done(Source *source)
{
    for (size_t i = 0; source->parts && i < source->list.count; i++)
        free(source->parts[i].bytes);
    series_list_done(&source->list);
    free(source->parts);
    free(source->by_index);
}

static void division_done(Division *division)
{
    for (size_t i = 0; i < division->source_count; i++)
        source_done(&division->sources[i]);
    source_done(&division->host);
    free(division->moments);
    free(division->others.bytes);
}

static void *allocate(Division *division, size_t count, size_t size)
{
    void *items = calloc(count + 1, size);

    if (!items)
        database_fail(division->database, -ENOMEM, NULL);
    return items;
}

/* Steps are aligned, so that a chart stands still when it is asked for again. */
static void plan_steps(Division *division)
{
    const HistoryQuery *query = &division->query;

    for (division->step = MIN_STEP_TICKS;; division->step *= 2) {
        division->origin = query->since - query->since % division->step;
        division->count = (size_t)((query->until - division->origin + division->step - 1) / division->step);
        if (division->count <= query->limit)
            break;
    }
    division->moments = allocate(division, division->count, sizeof(Moment));
    for (size_t i = 0; division->moments && i < division->count; i++)
        division->moments[i] = (Moment){ division->origin + (Tick)i * division->step, NAN };
}

static void find_moments(UNUSED int64_t series, const Span *span, void *context)
{
    const Division *division = context;

    for (Tick start = span->start, stop; start < span->stop; start = stop) {
        Tick index = (start - division->origin) / division->step;
        Moment *moment = &division->moments[index];

        stop = MIN(span->stop, division->origin + (index + 1) * division->step);
        if (!(span->high_bytes < moment->bytes))
            *moment = (Moment){ (start + stop - 1) / 2, span->high_bytes };
    }
}

/* A pool that a program reports itself may lie inside another. */
static bool is_separate_pool(const char *name)
{
    for (AgentKind kind = 0; kind < AGENT_KINDS; kind++)
        if (streq(name, runtime_infos[kind]->sampled_pool ?: "") ||
            streq(name, runtime_infos[kind]->mapped_pool ?: ""))
            return true;
    return streq(name, "jvm-metaspace") || streq(name, "shared-memory");
}

static void load(Division *division, Source *source, HistoryQuery query, const char *condition,
                 const char *kind, SeriesText name)
{
    CLEANUP(hashmap_done) Hashmap by_name = { 0 };

    query.viewer = division->query.viewer;
    query.now = division->query.now;
    query.since = division->query.since;
    query.until = division->query.until;
    *source = (Source){ query.kind,
                        .list = history_select(division->database, &query, condition, HISTORY_MAX_SERIES) };
    series_list_sort(&source->list);
    source->parts = allocate(division, source->list.count, sizeof(Part));
    source->by_index = allocate(division, source->list.count, sizeof(Part *));
    for (size_t i = 0; division->database->error == 0 && i < source->list.count; i++) {
        const Series *series = source->list.items[i];

        source->parts[i] = (Part){ series, kind ?: series->texts[name], .name = series->texts[name] };
        if (query.kind == SUBJECT_POOL && !is_separate_pool(series->texts[name]))
            continue;
        source->by_index[i] = hashmap_get_name(&by_name, series->texts[name]) ?: &source->parts[i];
        if (hashmap_put_name(&by_name, series->texts[name], source->by_index[i]) < 0)
            database_fail(division->database, -ENOMEM, NULL);
    }
}

static void load_sources(Division *division, const Series *whole)
{
    const char *name = whole->texts[TEXT_NAME];
    Source *sources = division->sources;

    division->source_count = whole->kind == SUBJECT_HOST ? 2 : whole->kind != SUBJECT_POOL;
    if (whole->kind == SUBJECT_HOST) {
        load(division, &sources[0], (HistoryQuery){ .kind = SUBJECT_GROUP }, "1", "group", TEXT_NAME);
        load(division, &sources[1], (HistoryQuery){ .kind = SUBJECT_PROCESS },
             "group_name = '' AND peak >= 8192", "program", TEXT_PROGRAM);
        load(division, &division->host, (HistoryQuery){ .kind = SUBJECT_HOST }, "name != ''", NULL,
             TEXT_NAME);
    } else if (whole->kind == SUBJECT_CGROUP) {
        load(division, sources, (HistoryQuery){ SUBJECT_PROCESS, .within = name }, "peak >= 1024", "program",
             TEXT_PROGRAM);
    } else if (whole->kind == SUBJECT_GROUP) {
        load(division, sources, (HistoryQuery){ SUBJECT_PROCESS, .texts[TEXT_GROUP] = name }, "1", "process",
             TEXT_NAME);
    } else if (whole->kind == SUBJECT_PROCESS) {
        load(division, sources, (HistoryQuery){ SUBJECT_POOL, .pid = whole->pid }, "1", "pool", TEXT_POOL);
    }
}

static void add_to_part(int64_t series, const Span *span, void *context)
{
    Division *division = context;
    ssize_t index = series_list_find(&division->visited->list, series);
    Part *part = index < 0 ? NULL : division->visited->by_index[index];

    for (size_t i = (size_t)((span->start - division->origin) / division->step);
         part && i < division->count && division->moments[i].tick < span->stop; i++) {
        if (division->moments[i].tick < span->start)
            continue;
        if (part->bytes)
            part->bytes[i] += span->high_bytes;
        else
            division->others.bytes[i] += span->high_bytes;
        part->most_bytes = fmax(part->most_bytes, span->high_bytes);
    }
}

/* Visits all of a source, or only the series of the parts that are shown. */
static void visit(Division *division, const Source *source, bool only_shown)
{
    CLEANUP(freep) Series **items = allocate(division, source->list.count, sizeof(Series *));
    SeriesList wanted = { .items = items };

    for (size_t i = 0; division->database->error == 0 && i < source->list.count; i++)
        if (source->by_index[i] && (!only_shown || source->by_index[i]->bytes))
            items[wanted.count++] = source->list.items[i];
    division->visited = source;
    spans_visit(division->database, source->kind, &wanted, division->query.since, division->query.until,
                add_to_part, division);
}

static void choose_shown(Division *division)
{
    while (division->shown_count < MAX_SHOWN) {
        Part *largest = NULL;

        for (const Source *source = division->sources; source < division->sources + division->source_count;
             source++)
            for (Part *part = source->parts; part < source->parts + source->list.count; part++)
                if (!part->bytes && part->most_bytes > (largest ? largest->most_bytes : 0))
                    largest = part;
        if (!largest || !(largest->bytes = allocate(division, division->count, sizeof(double))))
            return;
        division->shown[division->shown_count++] = largest;
    }
}

/* The first pass finds the largest, and leaves the sum of all in `others`. */
static void divide(Division *division)
{
    for (size_t i = 0; i < division->source_count; i++)
        visit(division, &division->sources[i], false);
    choose_shown(division);
    for (size_t i = 0; i < division->source_count; i++)
        visit(division, &division->sources[i], true);
    for (size_t i = 0; i < division->host.list.count; i++)
        if (division->host.by_index[i] == &division->host.parts[i])
            division->host.parts[i].bytes = allocate(division, division->count, sizeof(double));
    visit(division, &division->host, true);
}

/* Processes may share pages, and a heap need not be resident, so parts may add up to more than the whole. */
static void fit_into_whole(Division *division, size_t index)
{
    double *others = &division->others.bytes[index], room = division->moments[index].bytes;
    double scale = *others > room ? room / *others : 1;

    room -= *others * scale;
    for (size_t i = 0; i < division->shown_count; i++) {
        *others -= division->shown[i]->bytes[index];
        division->shown[i]->bytes[index] *= scale;
    }
    *others = fmax(*others, 0) * scale;
    for (const Part *part = division->host.parts; part < division->host.parts + division->host.list.count;
         part++)
        if (part->bytes && !streq(part->name, host_part_names[HOST_CACHE]))
            room -= part->bytes[index] = fmin(part->bytes[index], fmax(room, 0));
}

static void render_part(Json *json, const Division *division, const Part *part)
{
    const Series *series = part->series;
    bool is_process = series && (streq(part->kind, "process") || streq(part->kind, "pool"));

    json_open_object(json, NULL);
    json_string(json, "kind", part->kind);
    json_string(json, "name",
                series && streq(part->kind, "process") ? series->texts[TEXT_PROGRAM] : part->name);
    json_number(json, "pid", is_process ? (double)series->pid : NAN, 0);
    json_open_array(json, "bytes");
    for (size_t i = 0; i < division->count; i++)
        json_number(json, NULL, isnan(division->moments[i].bytes) ? NAN : part->bytes[i], 0);
    json_close_array(json);
    json_close_object(json);
}

/* On the host, the starts of every compiler and script would be noise. */
static bool is_worth_a_mark(const Series *life, const void *context)
{
    const Division *division = context;
    const char *suffix = strrchr(life->texts[TEXT_UNIT], '.');

    for (size_t i = 0; i < division->shown_count; i++)
        if (streq(division->shown[i]->name,
                  life->texts[life->texts[TEXT_GROUP][0] ? TEXT_GROUP : TEXT_PROGRAM]))
            return true;
    return division->query.kind != SUBJECT_HOST || life->texts[TEXT_CONTAINER][0] ||
           (suffix && streq(suffix, ".service"));
}

static void render(Json *json, const Division *division, const Series *whole)
{
    HistoryQuery lives = { SUBJECT_PROCESS, division->query.viewer, division->query.now,
                           division->query.since, .until = division->query.until };

    json_number(json, "time", ticks_to_seconds(lives.now), 3);
    json_string(json, "subject", subject_names[whole->kind].singular);
    series_render(json, whole, &lives.viewer);
    json_open_array(json, "times");
    for (size_t i = 0; i < division->count; i++)
        json_number(json, NULL, ticks_to_seconds(division->moments[i].tick), 2);
    json_close_array(json);
    json_open_array(json, "bytes");
    for (size_t i = 0; i < division->count; i++)
        json_number(json, NULL, division->moments[i].bytes, 0);
    json_close_array(json);

    json_open_array(json, "parts");
    for (size_t i = 0; i < division->shown_count; i++)
        render_part(json, division, division->shown[i]);
    if (division->shown_count == MAX_SHOWN)
        render_part(json, division, &division->others);
    for (size_t i = 0; i < division->host.list.count; i++)
        if (division->host.parts[i].bytes)
            render_part(json, division, &division->host.parts[i]);
    json_close_array(json);

    lives.within = whole->kind == SUBJECT_CGROUP ? whole->texts[TEXT_NAME] : NULL;
    lives.texts[TEXT_GROUP] = whole->kind == SUBJECT_GROUP ? whole->texts[TEXT_NAME] : NULL;
    json_open_array(json, "marks");
    if (whole->kind != SUBJECT_PROCESS && whole->kind != SUBJECT_POOL)
        history_render_marks(division->database, &lives, is_worth_a_mark, division, json);
    json_close_array(json);
}

int answer_parts(Database *database, const HistoryQuery *query, Json *json, Error *error)
{
    CLEANUP(series_list_done) SeriesList whole = { 0 };
    CLEANUP(division_done) Division division = { database, *query, .others.kind = "others" };
    int r = history_select_subject(database, query, &whole, error);

    if (r < 0)
        return r;
    history_narrow(database, &whole, &division.query);
    plan_steps(&division);
    division.others.bytes = allocate(&division, division.count, sizeof(double));
    load_sources(&division, whole.items[0]);
    if (database->error < 0)
        return 0;
    spans_visit(database, query->kind, &whole, division.query.since, division.query.until, find_moments,
                &division);
    divide(&division);
    if (database->error < 0)
        return 0;
    for (size_t i = 0; i < division.count; i++)
        fit_into_whole(&division, i);
    render(json, &division, whole.items[whole.count - 1]);
    return 0;
}
