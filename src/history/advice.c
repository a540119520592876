/* The limit and the request for one service, or for each. */

#include <stdio.h>

#include "base/text.h"
#include "history/query.h"
#include "stats/advice.h"

enum {
    MAX_SERVICES = 500
};

typedef struct Service {
    const Series *series; /* its latest */
    unsigned kills;
    Usage usage;
} Service;

typedef struct Services {
    const HistoryQuery *query;
    SeriesText name; /* TEXT_GROUP or TEXT_UNIT */
    SeriesList list;
    Hashmap by_name;
    Service *items[MAX_SERVICES];
    size_t count;
    int64_t last_id;
    Service *last;
} Services;

static void services_done(Services *services)
{
    series_list_done(&services->list);
    hashmap_done(&services->by_name);
    while (services->count > 0)
        free(services->items[--services->count]);
}

/* Systemd's services if there are any, and else the groups. */
static void select_all(Database *database, Services *services)
{
    HistoryQuery query = *services->query;

    query.kind = SUBJECT_CGROUP;
    services->list = history_select(
        database, &query, "unit LIKE '%.service' AND substr(name, -length(unit)) = unit", HISTORY_MAX_SERIES);
    query.kind = SUBJECT_GROUP;
    if (services->list.count == 0)
        services->list = history_select(database, &query, "1", HISTORY_MAX_SERIES);
    series_list_sort(&services->list);
}

static void name_services(Database *database, Services *services)
{
    for (size_t i = services->list.count; i-- > 0 && services->count < MAX_SERVICES;) {
        const Series *series = services->list.items[i];
        const char *name = series->texts[services->name];

        if (hashmap_get_name(&services->by_name, name))
            continue;

        Service *service = calloc(1, sizeof *service);
        if (!service || hashmap_put_name(&services->by_name, name, service) < 0) {
            free(service);
            database_fail(database, -ENOMEM, NULL);
            return;
        }
        service->series = series;
        services->items[services->count++] = service;
    }
}

static void add_span(int64_t id, const Span *span, void *context)
{
    Services *services = context;
    Tick now = services->query->until;

    if (id != services->last_id) {
        ssize_t index = series_list_find(&services->list, id);

        services->last_id = id;
        services->last = index < 0 ? NULL
                                   : hashmap_get_name(&services->by_name,
                                                      services->list.items[index]->texts[services->name]);
    }
    if (services->last)
        usage_add(&services->last->usage, ticks_to_seconds(now - span->start),
                  ticks_to_seconds(now - span->stop), span->high_bytes);
}

static void count_kills(Database *database, Services *services)
{
    HistoryQuery query = { SUBJECT_PROCESS, services->query->viewer, .until = services->query->until };

    query.since = query.now = query.until - ticks_from(ADVICE_MIN_DAYS * DAY_SECONDS);

    CLEANUP(series_list_done)
    SeriesList victims = history_select(database, &query, "ending LIKE 'oom-%'", HISTORY_MAX_SERIES);
    for (size_t i = 0; i < victims.count; i++) {
        Service *service = hashmap_get_name(&services->by_name, victims.items[i]->texts[services->name]);

        if (service)
            service->kills++;
    }
}

static bool grows_now(const Services *services, const Service *service)
{
    const Buffer *names = &services->query->growing;

    for (size_t i = 0; i < names->length; i += strlen(names->data + i) + 1)
        if (names->data[i] == (services->name == TEXT_GROUP ? 'g' : 'u') &&
            streq(names->data + i + 1, service->series->texts[services->name]))
            return true;
    return false;
}

/* Returns why there is no advice, or NULL. */
static const char *explain(const Services *services, const Service *service, const Advice *advice,
                           char text[static 256])
{
    if (service->kills > 0) {
        snprintf(text, 256,
                 "It ran out of memory in the last %d days, so its peak of %s is less than it wanted.",
                 ADVICE_MIN_DAYS, format_size(service->usage.peak_bytes).text);
        return "killed";
    }
    if (grows_now(services, service) || (advice->is_growing && advice->days >= ADVICE_MIN_DAYS)) {
        snprintf(text, 256, "It %s, so it would reach any limit.",
                 grows_now(services, service) ? "is growing now" : "has grown from week to week");
        return "growing";
    }
    if (advice->days < ADVICE_MIN_DAYS) {
        snprintf(text, 256, "The history has %u of the %d days that it takes to see every kind of day.",
                 advice->days, ADVICE_MIN_DAYS);
        return "too-few-days";
    }
    snprintf(text, 256, "In %u days its peak was %s, and for nine tenths of its time it held %s or less.",
             advice->days, format_size(service->usage.peak_bytes).text,
             format_size(advice->request_bytes).text);
    return NULL;
}

static void render_service(Json *json, const Services *services, const Service *service)
{
    Advice advice = advice_from(&service->usage);
    const Series *series = service->series;
    char summary[256];
    const char *declined = explain(services, service, &advice, summary);

    json_open_object(json, NULL);
    json_string(json, "group", series->texts[TEXT_GROUP]);
    json_string(json, "unit", series->texts[TEXT_UNIT]);
    json_number(json, "days", advice.days, 0);
    json_number(json, fields[FIELD_PEAK].name, service->usage.peak_bytes, 0);
    json_number(json, fields[FIELD_OWN_LIMIT].name,
                series->limit_kib > 0 ? (double)series->limit_kib * KIB : NAN, 0);
    json_number(json, fields[FIELD_LIMIT].name, declined ? NAN : advice.limit_bytes, 0);
    json_number(json, "request_bytes", declined ? NAN : advice.request_bytes, 0);
    json_string(json, "declined", declined);
    json_string(json, "summary", summary);
    json_close_object(json);
}

static int compare_peaks(const void *left, const void *right)
{
    double a = (*(const Service *const *)left)->usage.peak_bytes,
           b = (*(const Service *const *)right)->usage.peak_bytes;

    return (a < b) - (a > b);
}

int answer_advice(Database *database, const HistoryQuery *asked, Json *json, Error *error)
{
    HistoryQuery query = *asked;
    CLEANUP(services_done) Services services = { &query, .count = 0 };

    query.since = MAX(query.until - ticks_from(ADVICE_DAYS * DAY_SECONDS), 0);
    if (query.kind == SUBJECT_HOST)
        select_all(database, &services);
    else if (history_select_subject(database, &query, &services.list, error) < 0)
        return -ENOENT;

    SubjectKind kind = services.list.count > 0 ? services.list.items[0]->kind : SUBJECT_GROUP;
    services.name = kind == SUBJECT_GROUP ? TEXT_GROUP : TEXT_UNIT;
    name_services(database, &services);
    spans_visit(database, kind, &services.list, query.since, query.until, add_span, &services);
    count_kills(database, &services);
    qsort(services.items, services.count, sizeof(Service *), compare_peaks);

    json_number(json, "time", ticks_to_seconds(query.now), 3);
    json_open_array(json, "advice");
    for (size_t i = 0; i < services.count; i++)
        render_service(json, &services, services.items[i]);
    json_close_array(json);
    return 0;
}
