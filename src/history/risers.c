/* Who rose most in a time: from any low to any later high. */

#include "history/query.h"

enum {
    MAX_RISERS = 10
};

#define MIN_RISE_BYTES MIB

typedef struct Riser {
    const Series *series; /* the first with its name */
    double low_bytes;
    double rise_bytes;
    double peak_bytes; /* at the end of that rise */
    Tick peak_tick;
} Riser;

typedef struct Race {
    SeriesList list;
    Riser *risers;    /* beside the list */
    Riser **by_index; /* likewise; groups of one name share the first */
    Tick since;
    int64_t last_id;
    Riser *last;
} Race;

static void race_done(Race *race)
{
    series_list_done(&race->list);
    free(race->risers);
    free(race->by_index);
}

static void add_span(int64_t id, const Span *span, void *context)
{
    Race *race = context;

    if (id != race->last_id) {
        ssize_t index = series_list_find(&race->list, id);
        const Series *series = index < 0 ? NULL : race->list.items[index];

        race->last_id = id;
        race->last = series ? race->by_index[index] : NULL;
        if (series && series->is_new && series->start >= race->since)
            race->last->low_bytes = 0;
    }

    Riser *riser = race->last;
    if (!riser)
        return;
    /* The order within a span is not known, so its own low counts only for later ones. */
    if (span->high_bytes - riser->low_bytes > riser->rise_bytes)
        *riser = (Riser){ riser->series, riser->low_bytes, span->high_bytes - riser->low_bytes,
                          span->high_bytes, span->start };
    riser->low_bytes = MIN(riser->low_bytes, span->low_bytes);
}

static void run_race(Database *database, HistoryQuery query, SubjectKind kind, Race *race)
{
    CLEANUP(hashmap_done) Hashmap by_name = { 0 };

    query.kind = kind;
    race->list =
        history_select(database, &query, kind == SUBJECT_GROUP ? "1" : "group_name = '' AND peak >= 8192",
                       HISTORY_MAX_SERIES);
    series_list_sort(&race->list);
    race->risers = calloc(race->list.count + 1, sizeof(Riser));
    race->by_index = calloc(race->list.count + 1, sizeof(Riser *));
    race->since = query.since;
    if (!race->risers || !race->by_index) {
        database_fail(database, -ENOMEM, NULL);
        return;
    }
    for (size_t i = 0; i < race->list.count; i++) {
        const char *name = race->list.items[i]->texts[TEXT_NAME];

        race->risers[i] = (Riser){ race->list.items[i], .low_bytes = INFINITY };
        race->by_index[i] =
            (kind == SUBJECT_GROUP ? hashmap_get_name(&by_name, name) : NULL) ?: &race->risers[i];
        if (hashmap_put_name(&by_name, name, race->by_index[i]) < 0)
            database_fail(database, -ENOMEM, NULL);
    }
    spans_visit(database, kind, &race->list, query.since, query.until, add_span, race);
}

static Riser *find_largest(const Race *race, Riser *largest)
{
    for (size_t i = 0; i < race->list.count; i++)
        if (race->risers[i].series && race->risers[i].rise_bytes >= MIN_RISE_BYTES &&
            (!largest || race->risers[i].rise_bytes > largest->rise_bytes))
            largest = &race->risers[i];
    return largest;
}

void history_render_risers(Database *database, const HistoryQuery *query, Json *json)
{
    HistoryQuery open = { .viewer = query->viewer, query->now, query->since, query->until };
    CLEANUP(race_done) Race groups = { .last = NULL }, processes = { .last = NULL };
    Riser *riser = NULL;

    run_race(database, open, SUBJECT_GROUP, &groups);
    run_race(database, open, SUBJECT_PROCESS, &processes);
    json_open_array(json, "risers");
    for (int i = 0; database->error == 0 && i < MAX_RISERS &&
                    (riser = find_largest(&groups, find_largest(&processes, NULL)));
         i++) {
        const Series *series = riser->series;

        json_open_object(json, NULL);
        json_string(json, "group", series->texts[TEXT_GROUP]);
        json_number(json, "pid", series->pid != 0 ? (double)series->pid : NAN, 0);
        json_string(json, "program", series->texts[TEXT_PROGRAM]);
        json_number(json, "rise_bytes", riser->rise_bytes, 0);
        json_number(json, fields[FIELD_PEAK].name, riser->peak_bytes, 0);
        json_number(json, "peak_time", ticks_to_seconds(riser->peak_tick), 3);
        json_close_object(json);
        riser->rise_bytes = 0;
    }
    json_close_array(json);
}
