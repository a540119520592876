/* A service's versions side by side, at the same age. A run of the service begins when its main program is
 * started by something else, and its figures are those of the whole group or unit. */

#include "history/query.h"

enum {
    MAX_VERSIONS = 10,
    /* Workers that start together are one run. */
    TOGETHER_TICKS = 30 * TICKS_PER_SECOND,
    /* A shorter run is a program that puts itself in the background. */
    MIN_RUN_TICKS = TICKS_PER_SECOND / 2,
    /* Each quarter of the age is looked at this often. */
    PROBES = 15,
};

typedef struct Run {
    const Series *leader;
    Tick start;
    Tick stop;
    Tick alone; /* from when the run before had ended */
    unsigned starts;
    const char *ending;
    double peak_bytes;
    double probes[4][PROBES];
} Run;

typedef struct Comparison {
    Run runs[MAX_VERSIONS]; /* newest first */
    size_t count;
    Tick age;
} Comparison;

/* The program that has held most memory for longest, and of its lives those that it did not start itself. */
static SeriesList select_leaders(Database *database, const HistoryQuery *asked)
{
    HistoryQuery query = *asked;

    query.kind = SUBJECT_PROCESS;
    query.texts[TEXT_NAME] = NULL;
    return history_select(
        database, &query,
        "program = (SELECT program FROM series WHERE +kind = ?1 AND (group_name = ?5 OR unit IN (?6, ?6 || "
        "'.service'))"
        " AND (?10 OR owner = ?11) GROUP BY program ORDER BY total(1.0 * peak * (min(stop, ?3) - start)) "
        "DESC)"
        " AND NOT EXISTS (SELECT 1 FROM series WHERE kind = ?1 AND name = CAST(s.ppid AS TEXT) AND +program "
        "= s.program"
        " AND group_name = s.group_name AND unit = s.unit AND start <= s.start AND +stop >= s.start)",
        HISTORY_MAX_SERIES);
}

static const char *version_of(const Series *life)
{
    return life->texts[TEXT_VERSION];
}

static bool has_several_versions(const SeriesList *lives)
{
    const char *first = "";

    for (size_t i = 0; i < lives->count; i++)
        if (!first[0])
            first = version_of(lives->items[i]);
        else if (version_of(lives->items[i])[0] && !streq(first, version_of(lives->items[i])))
            return true;
    return false;
}

/* The run that begins with the life before `*next`, which it moves past the run's other lives. */
static Run take_run(const SeriesList *lives, size_t *next, Tick now)
{
    const Series *leader = lives->items[--*next];
    Run run = {
        leader, leader->start, MIN(leader->stop, now), leader->start, 1, .ending = leader->texts[TEXT_ENDING]
    };

    for (; *next > 0; --*next) {
        const Series *life = lives->items[*next - 1];
        bool is_other =
            version_of(life)[0] && version_of(leader)[0] && !streq(version_of(life), version_of(leader));
        /* A helper that comes and goes within the run does not end it. */
        bool is_inside = life->stop < leader->stop;

        if (!is_inside && (is_other || life->start > leader->start + TOGETHER_TICKS ||
                           leader->stop - life->start < life->start - leader->start + MIN_RUN_TICKS)) {
            run.stop = MIN(run.stop, life->start);
            break;
        }
    }
    return run;
}

/* Of a version that was started several times in a row, the longest run counts. */
static void add_run(Comparison *comparison, Run run, bool by_version)
{
    Run *latest = comparison->runs;

    if (by_version && comparison->count > 0 && version_of(run.leader)[0] &&
        streq(version_of(run.leader), version_of(latest->leader))) {
        run.starts = ++latest->starts;
        if (run.stop - run.start > latest->stop - latest->start)
            *latest = run;
        return;
    }
    comparison->count = MIN(comparison->count + 1, MAX_VERSIONS);
    memmove(latest + 1, latest, (comparison->count - 1) * sizeof run);
    *latest = run;
}

/* As old as the newest is, unless no other became that old. One that is nearly as old sets the age. */
static Tick choose_age(const Comparison *comparison)
{
    Tick newest = comparison->runs[0].stop - comparison->runs[0].start, longest = 0;

    for (size_t i = 1; i < comparison->count; i++)
        longest = MAX(longest, comparison->runs[i].stop - comparison->runs[i].start);

    Tick wanted = longest > 0 ? MIN(newest, longest) : newest, age = wanted;
    for (size_t i = 0; i < comparison->count; i++)
        if (2 * (comparison->runs[i].stop - comparison->runs[i].start) >= wanted)
            age = MIN(age, comparison->runs[i].stop - comparison->runs[i].start);
    return age;
}

static void add_span(UNUSED int64_t series, const Span *span, void *context)
{
    Comparison *comparison = context;
    double step = (double)comparison->age / (4 * PROBES);

    for (Run *run = comparison->runs; run < comparison->runs + comparison->count; run++) {
        Tick stop = MIN(span->stop, MIN(run->stop, run->start + comparison->age));

        if (span->start >= stop || stop <= run->start)
            continue;
        /* Until then the figures hold the run before, unless that never goes. */
        if (stop > (run->alone < run->start + comparison->age / 2 ? run->alone : run->start))
            run->peak_bytes = fmax(run->peak_bytes, span->high_bytes);
        for (int i = (int)fmax(ceil((double)(span->start - run->start) / step - 0.5), 0);
             i < 4 * PROBES && (i + 0.5) * step < (double)(stop - run->start); i++)
            run->probes[i / PROBES][i % PROBES] = span->high_bytes;
    }
}

static int compare_sizes(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;

    return (a < b) - (a > b);
}

/* The median, if most of the quarter was recorded. */
static double level_in(Run *run, int quarter)
{
    double *probes = run->probes[quarter];
    int count = 0;

    qsort(probes, PROBES, sizeof *probes, compare_sizes);
    while (count < PROBES && probes[count] > 0)
        count++;
    return count > PROBES / 2 ? probes[count / 2] : NAN;
}

static void render_run(Json *json, Run *run, const Comparison *comparison, const Viewer *viewer)
{
    double level = level_in(run, 3), seconds = ticks_to_seconds(comparison->age);

    json_open_object(json, NULL);
    json_string(json, "version",
                viewer_sees_stacks_of(viewer, run->leader->owner) ? version_of(run->leader) : NULL);
    json_number(json, "pid", run->leader->pid, 0);
    json_number(json, "start_time_seconds", ticks_to_seconds(run->start), 2);
    json_number(json, "ran_seconds", ticks_to_seconds(run->stop - run->start), 2);
    json_number(json, "starts", run->starts, 0);
    json_string(json, "ending", run->ending);
    json_number(json, "level_bytes", level, 0);
    json_number(json, fields[FIELD_PEAK].name, run->peak_bytes > 0 ? run->peak_bytes : NAN, 0);
    json_number(json, fields[FIELD_GROWTH].name, (level - level_in(run, 1)) / (seconds / 2), 3);
    json_close_object(json);
}

int answer_comparison(Database *database, const HistoryQuery *query, Json *json, Error *error)
{
    CLEANUP(series_list_done) SeriesList subject = { 0 }, lives = select_leaders(database, query);
    Comparison comparison = { .count = 0 };
    bool by_version = has_several_versions(&lives);
    Tick last_stop = 0;

    int r = history_select_subject(database, query, &subject, error);
    if (r < 0)
        return r;
    for (size_t next = lives.count; next > 0;) {
        Run run = take_run(&lives, &next, query->now);

        run.alone = MAX(run.start, last_stop);
        last_stop = run.leader->stop;
        if (run.stop - run.start >= MIN_RUN_TICKS)
            add_run(&comparison, run, by_version);
    }
    if (comparison.count == 0)
        return error_set(error, -ENOENT, "The history has no run of it yet.");

    comparison.age = query->age ?: choose_age(&comparison);
    spans_visit(database, query->kind, &subject, comparison.runs[comparison.count - 1].start, query->until,
                add_span, &comparison);
    json_number(json, "time", ticks_to_seconds(query->now), 3);
    json_string(json, "group", subject.items[0]->texts[TEXT_GROUP]);
    json_string(json, "unit", subject.items[0]->texts[TEXT_UNIT]);
    json_string(json, "program", lives.items[0]->texts[TEXT_PROGRAM]);
    json_string(json, "by", by_version ? "version" : "start");
    json_number(json, "age_seconds", ticks_to_seconds(comparison.age), 2);
    json_open_array(json, "versions");
    for (size_t i = comparison.count; i-- > 0;)
        render_run(json, &comparison.runs[i], &comparison, &query->viewer);
    json_close_array(json);
    return 0;
}
