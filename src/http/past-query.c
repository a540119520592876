#include "http/past-query.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"
#include "http/api.h"
#include "model/kinds.h"

enum {
    DEFAULT_POINTS = 300,
    MAX_POINTS = 2000,
    DEFAULT_LIVES = 200,
    MAX_LIVES = 10000,
};

/* Between the clocks of a client and the daemon. */
#define SKEW_SECONDS 60

static int kind_of_table(const char *path)
{
    for (SubjectKind kind = 0; kind < SUBJECT_KIND_COUNT; kind++)
        if (streq(path, subject_names[kind].plural ?: "host"))
            return (int)kind;
    return -1;
}

static bool has_parameter(const Request *request, const char *name)
{
    return MHD_lookup_connection_value_n(request->connection, MHD_GET_ARGUMENT_KIND, name, strlen(name), NULL,
                                         NULL) == MHD_YES;
}

bool past_is_asked(const Request *request)
{
    const char *path = skip_prefix(request->path, API_PREFIX);

    if (!path)
        return false;
    if (streq(path, "history"))
        return has_parameter(request, "since") || has_parameter(request, "until");
    return streq(path, "parts") || streq(path, "lives") || streq(path, "compare") || streq(path, "advice") ||
           (kind_of_table(path) >= 0 && has_parameter(request, "at"));
}

static int parse_time(const Request *request, const char *name, Tick *tick, Error *error)
{
    double seconds = ticks_to_seconds(*tick);
    int r = api_parse_time(request, name, &seconds, error);

    *tick = ticks_from(seconds);
    return r;
}

/* `others` ends with NULL. `labels` has a bit for each text that may be given, and that of the name for
 * "pid". */
static int parse_labels(const Request *request, unsigned labels, const char *const *others,
                        HistoryQuery *query, Error *error)
{
    for (const Label *given = request->parameters; given < request->parameters + request->count; given++) {
        int text =
            streq(given->name, "pid") ? TEXT_NAME : text_find(given->name, series_text_names, TEXT_COUNT);
        const char *const *other = others;

        while (*other && !streq(*other, given->name))
            other++;
        if (*other)
            continue;
        if (text < 0 || !(labels & 1U << text) || streq(given->name, "name"))
            return error_set(error, -EINVAL,
                             "The parameter \"%.80s\" does not apply to this question about the past.",
                             given->name);
        if (text != TEXT_NAME)
            query->texts[text] = given->value;
        else if ((query->pid = proc_pid_from_name(given->value)) == 0)
            return error_set(error, -EINVAL, "\"%.80s\" is not a PID.", given->value);
    }
    return 0;
}

static unsigned labels_of(SubjectKind kind)
{
    unsigned labels =
        kind == SUBJECT_PROCESS || kind == SUBJECT_POOL ? 1U << TEXT_NAME | 1U << TEXT_PROGRAM : 0;

    for (SeriesText text = TEXT_COMM; text < TEXT_COUNT; text++)
        labels |= (unsigned)(subject_label_index(kind, series_text_names[text]) >= 0) << text;
    return labels;
}

static int parse_moment(const Request *request, HistoryQuery *query, Error *error)
{
    static const char *const of_lists[] = { "at", "sort", "order", "search", "limit", "cgroup", NULL };
    const char *sort = request_parameter(request, "sort"), *order = request_parameter(request, "order");
    const char *cgroup = request_parameter(request, "cgroup");

    query->limit = SIZE_MAX;
    query->search = request_parameter(request, "search");
    *(query->kind == SUBJECT_CGROUP ? &query->texts[TEXT_CGROUP] : &query->within) = cgroup;
    query->by_peak = sort && streq(sort, fields[FIELD_PEAK].name) && query->kind == SUBJECT_PROCESS;
    query->ascending = order && streq(order, "ascending");
    if (sort && !query->by_peak && !streq(sort, fields[FIELD_CONSUMPTION].name))
        return error_set(error, -EINVAL,
                         "The past can be sorted by consumption_bytes, and for processes by peak_bytes, but "
                         "not by \"%.80s\".",
                         sort);
    if (order && !query->ascending && !streq(order, "descending"))
        return error_set(error, -EINVAL, "The order \"%.80s\" is not ascending or descending.", order);
    if (api_parse_limit(request, &query->limit, error) < 0 ||
        parse_time(request, "at", &query->since, error) < 0)
        return -EINVAL;
    if (ticks_to_seconds(query->since) > clock_seconds(CLOCK_REALTIME) + SKEW_SECONDS &&
        query->since > query->now + ticks_from(SKEW_SECONDS))
        return error_set(error, -EINVAL, "That time is in the future.");
    return parse_labels(request, labels_of(query->kind),
                        query->kind == SUBJECT_HOST ? (const char *[]){ "at", NULL } : of_lists, query,
                        error);
}

static int parse_range(const Request *request, HistoryQuery *query, Error *error)
{
    if (parse_time(request, "since", &query->since, error) < 0 ||
        parse_time(request, "until", &query->until, error) < 0)
        return -EINVAL;
    if (query->since >= query->until)
        return error_set(error, -EINVAL,
                         request_parameter(request, "until") ? "The time \"since\" is not before \"until\"."
                                                             : "The time \"since\" is in the future.");
    return 0;
}

static int parse_count(const Request *request, const char *name, size_t max, size_t *count, Error *error)
{
    const char *text = request_parameter(request, name);
    uint64_t value = *count;

    if (text && (parse_unsigned(text, max, &value) < 0 || value == 0))
        return error_set(error, -EINVAL, "The parameter \"%s\" must be a whole number from 1 to %zu.", name,
                         max);
    *count = (size_t)value;
    return 0;
}

/* As in the route for recent points, only the labels that name the subject count. */
static int name_subject(PastQuestion *question, Error *error)
{
    HistoryQuery *query = &question->query, given = *query;
    const char *const *texts = given.texts;

    memset(query->texts, 0, sizeof query->texts);
    if (query->kind == SUBJECT_CGROUP && !texts[TEXT_CGROUP]) {
        SeriesText text = texts[TEXT_CONTAINER] ? TEXT_CONTAINER : TEXT_UNIT;

        query->texts[text] = texts[text];
        return texts[text] && texts[text][0]
                   ? 0
                   : error_set(error, -EINVAL,
                               "A cgroup needs the parameter \"cgroup\", \"unit\" or \"container_id\".");
    }
    snprintf(question->name, sizeof question->name, "%d%s%s", query->pid,
             query->kind == SUBJECT_POOL ? "/" : "",
             query->kind == SUBJECT_POOL ? texts[TEXT_POOL] ?: "" : "");
    query->texts[TEXT_NAME] = query->kind == SUBJECT_HOST     ? ""
                              : query->kind == SUBJECT_CGROUP ? texts[TEXT_CGROUP]
                              : query->kind == SUBJECT_GROUP  ? texts[TEXT_GROUP]
                              : query->pid != 0               ? question->name
                                                              : NULL;
    if (!query->texts[TEXT_NAME] || (query->kind == SUBJECT_POOL && !texts[TEXT_POOL]))
        return error_set(
            error, -EINVAL, "A %s needs the parameter \"%s\".", subject_names[query->kind].singular,
            query->kind == SUBJECT_POOL && query->pid == 0 ? "pid" : subject_names[query->kind].key);
    return 0;
}

static int parse_series(const Request *request, PastQuestion *question, Error *error)
{
    const char *name = request_parameter(request, "subject");
    HistoryQuery *query = &question->query;
    int kind = name ? subject_kind_from_name(name) : -1;

    if (kind < 0)
        return error_set(error, -EINVAL,
                         "The parameter \"subject\" must be process, group, cgroup, pool or host.");
    query->kind = kind;
    query->limit = DEFAULT_POINTS;
    if (parse_range(request, query, error) < 0 ||
        parse_count(request, "points", MAX_POINTS, &query->limit, error) < 0 ||
        parse_labels(request, labels_of(kind),
                     (const char *[]){ "subject", "since", "until", "points",
                                       kind == SUBJECT_CGROUP ? "kind" : NULL, NULL },
                     query, error) < 0)
        return -EINVAL;
    return name_subject(question, error);
}

static int parse_lives(const Request *request, HistoryQuery *query, Error *error)
{
    query->kind = SUBJECT_PROCESS;
    query->limit = DEFAULT_LIVES;
    if (parse_range(request, query, error) < 0 ||
        parse_count(request, "limit", MAX_LIVES, &query->limit, error) < 0)
        return -EINVAL;
    return parse_labels(request,
                        1U << TEXT_NAME | 1U << TEXT_PROGRAM | 1U << TEXT_GROUP | 1U << TEXT_UNIT |
                            1U << TEXT_CONTAINER,
                        (const char *[]){ "since", "until", "limit", NULL }, query, error);
}

static int parse_service(const Request *request, bool compares, HistoryQuery *query, Error *error)
{
    const char *age = request_parameter(request, "age");
    double seconds = 0;

    if (parse_labels(request, 1U << TEXT_GROUP | 1U << TEXT_UNIT,
                     (const char *[]){ compares ? "age" : NULL, NULL }, query, error) < 0)
        return -EINVAL;
    if (age && (parse_duration(age, &seconds) < 0 || seconds < 1 || seconds > 365 * DAY_SECONDS))
        return error_set(error, -EINVAL, "The age \"%.80s\" is not a duration from 1s to 365d, such as 10m.",
                         age);

    const char *group = query->texts[TEXT_GROUP], *unit = query->texts[TEXT_UNIT];
    if ((group && unit) || (unit && !unit[0]) || (compares && !group && !unit))
        return error_set(error, -EINVAL, "Name one service, with the parameter \"group\" or \"unit\".");
    query->kind = group ? SUBJECT_GROUP : unit ? SUBJECT_CGROUP : SUBJECT_HOST;
    query->texts[TEXT_NAME] = group;
    query->age = ticks_from(seconds);
    return 0;
}

int past_parse(const Model *model, const Request *request, PastQuestion *ret, Error *error)
{
    const char *path = request->path + strlen(API_PREFIX);
    Tick now = MAX(ticks_from(model->boot_unix_time + model->time), 0);
    HistoryQuery *query = &ret->query;
    int kind = kind_of_table(path);

    *query = (HistoryQuery){ MAX(kind, 0), request->viewer, now, .until = now + 1 };
    if (kind >= 0) {
        ret->answer = answer_moment;
        return parse_moment(request, query, error);
    }
    if (streq(path, "history") || streq(path, "parts")) {
        ret->answer = streq(path, "parts") ? answer_parts : answer_series;
        return parse_series(request, ret, error);
    }
    if (streq(path, "lives")) {
        ret->answer = answer_lives;
        return parse_lives(request, query, error);
    }
    ret->answer = streq(path, "compare") ? answer_comparison : answer_advice;
    return parse_service(request, ret->answer == answer_comparison, query, error);
}
