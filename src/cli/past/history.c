/* memmon history: a subject's past as a plot, with what happened meanwhile. */

#include "base/clock.h"
#include "cli/moment.h"
#include "cli/output/output.h"
#include "cli/output/plot.h"
#include "cli/past/service.h"

enum {
    MAX_EVENTS = 2000,
    SHOWN_EVENTS = 15,
};

/* On the plot of a group or a unit, a start or an exit is marked if the process had this share of the peak.
 */
#define NOTABLE_SHARE 0.1

typedef struct Happening {
    double time;
    PlotMark mark;
    const cJSON *row; /* a life or an incident */
} Happening;

typedef struct Story {
    cJSON *history;
    cJSON *lives;
    cJSON *incidents;
    double since;
    double until;
    Happening happenings[MAX_EVENTS];
    size_t count;
    Plot plot;
} Story;

static const Column point_columns[] = { { .key = "time" },
                                        { .key = "consumption_bytes" },
                                        { .key = "low_bytes" } };

static const Column riser_columns[] = {
    { "rise_bytes", "rose by", COLUMN_BYTES },
    { "peak_bytes", "to", COLUMN_BYTES },
    { "peak_time", "at", COLUMN_DATE },
    { "group", "group", COLUMN_TEXT },
};

static void story_free(Story *story)
{
    cJSON_Delete(story->history);
    cJSON_Delete(story->lives);
    cJSON_Delete(story->incidents);
    free(story);
}

DEFINE_CLEANUP(Story *, story_free)

static int build_route(const Invocation *invocation, Buffer *route, Error *error)
{
    const char *container = NULL;
    double since = NAN, until = NAN;
    pid_t pid = 0;

    buffer_append_text(route, "/api/v1/history");
    int named = service_add_to_route(invocation, route, error);
    if (named < 0 || (invocation->operand_count > 0 && invocation_pid(invocation, &pid, error) < 0) ||
        invocation_label(invocation, "container", &container, error) < 0 ||
        invocation_moment(invocation, "since", &since, error) < 0 ||
        invocation_moment(invocation, "until", &until, error) < 0)
        return -EINVAL;
    if (named + (pid != 0) + (container != NULL) > 1)
        return error_set(error, -EINVAL, "history takes only one of a PID, --group, --unit and --container");
    if (since >= until)
        return error_set(error, -EINVAL, "--since must be before --until");

    route_add_parameter(route, "subject",
                        pid != 0                                 ? "process"
                        : invocation_option(invocation, "group") ? "group"
                        : named || container                     ? "cgroup"
                                                                 : "host");
    route_add_parameter(route, "container_id", container);
    if (pid != 0)
        buffer_printf(route, "&pid=%d", pid);
    if (isnan(since))
        since = pid != 0 ? 0 : fmax(fmin(until, clock_seconds(CLOCK_REALTIME)) - DAY_SECONDS, 0);
    route_add_moment(route, "since", since);
    route_add_moment(route, "until", until);
    return 0;
}

/* The label that lives and incidents share with the subject, or NULL for the host. */
static const char *label_of(const cJSON *history)
{
    const char *subject = member_or_empty(history, "subject");

    return streq(subject, "process")              ? "pid"
           : streq(subject, "group")              ? "group"
           : streq(subject, "host")               ? NULL
           : member_text(history, "container_id") ? "container_id"
                                                  : "unit";
}

static void add_happening(Story *story, double time, PlotMark mark, const cJSON *row)
{
    if (time >= story->since - 1 && time <= story->until + 1 && story->count < MAX_EVENTS)
        story->happenings[story->count++] = (Happening){ time, mark, row };
}

static int compare_times(const void *left, const void *right)
{
    const Happening *a = left, *b = right;

    return (a->time > b->time) - (a->time < b->time) ?: (int)a->mark - (int)b->mark;
}

static int gather_happenings(Client *client, Story *story, double peak_bytes, Error *error)
{
    CLEANUP(buffer_done) Buffer route = { 0 };
    const char *label = label_of(story->history);
    const cJSON *rows = NULL, *row;

    int r = client_get_list(client, "/api/v1/incidents", "incidents", &story->incidents, &rows, error);
    cJSON_ArrayForEach (row, rows) {
        if (label && !cJSON_Compare(member(row, label), member(story->history, label), true))
            continue;
        add_happening(story, member_number(row, "time"), PLOT_INCIDENT, row);
        if (member_number(row, "first_time") < member_number(row, "time") && !(label && streq(label, "pid")))
            add_happening(story, member_number(row, "first_time"), PLOT_INCIDENT, row);
    }

    buffer_printf(&route, "/api/v1/lives?limit=%d", MAX_EVENTS);
    route_add_moment(&route, "since", story->since);
    route_add_moment(&route, "until", story->until + 1);
    if (label && streq(label, "pid"))
        buffer_printf(&route, "&pid=%.0f", member_or_zero(story->history, "pid"));
    else if (label)
        route_add_parameter(&route, label, member_text(story->history, label));
    if (r < 0 || (r = client_get_list(client, buffer_text(&route), "lives", &story->lives, &rows, error)) < 0)
        return r;
    cJSON_ArrayForEach (row, rows) {
        if (member_or_zero(row, "peak_bytes") < NOTABLE_SHARE * peak_bytes)
            continue;
        add_happening(story, member_number(row, "start_time_seconds"), PLOT_START, row);
        add_happening(story, member_number(row, "end_time_seconds"), PLOT_EXIT, row);
    }
    qsort(story->happenings, story->count, sizeof(Happening), compare_times);
    return 0;
}

/* Returns the peak. */
static double fill_plot(Story *story, const cJSON *points)
{
    double step = member_or_zero(story->history, "step_seconds"), peak = 0;
    const cJSON *point;

    plot_begin(&story->plot, story->since, story->until);
    cJSON_ArrayForEach (point, points) {
        double time = member_or_zero(point, "time"), high = member_figure(point, "consumption_bytes");

        if (isnan(high))
            continue;
        plot_add_span(&story->plot, time, time + step, member_or_zero(point, "low_bytes"), high);
        peak = fmax(peak, high);
    }
    return peak;
}

static void write_title(Buffer *text, const cJSON *history, double peak_bytes)
{
    const char *label = label_of(history);

    if (label && streq(label, "pid")) {
        append_printable(text, member_or_empty(history, "program"));
        buffer_printf(text, " (PID %.0f)", member_or_zero(history, "pid"));
    } else {
        append_printable(text, label ? member_text(history, label) ?: member_or_empty(history, "cgroup")
                                     : "The host");
    }
    buffer_printf(text, " held up to %s.\n\n", format_size(peak_bytes).text);
}

static void write_happening(Buffer *text, const Happening *happening)
{
    const cJSON *row = happening->row;
    const char *ending = member_or_empty(row, "ending");

    buffer_printf(text, "%s  ", format_local_time(happening->time, true).text);
    append_printable(text, member_text(row, "program") ?: "an unknown process");
    /* An incident names only the latest of its processes. */
    if (member_number(row, "pid") > 0 && !(happening->time < member_number(row, "time")))
        buffer_printf(text, " (PID %.0f)", member_number(row, "pid"));
    if (happening->mark == PLOT_START) {
        buffer_append_text(text, " started");
    } else if (happening->mark == PLOT_EXIT) {
        buffer_printf(text, " %s; its peak was %s",
                      streq(ending, "unseen")       ? "was last seen"
                      : skip_prefix(ending, "oom-") ? "ran out of memory"
                                                    : "exited",
                      format_size(member_or_zero(row, "peak_bytes")).text);
    } else {
        buffer_append_text(text, ": ");
        append_printable(text, member_or_empty(row, "kind"));
        buffer_append_text(text, "; see memmon incidents ");
        append_printable(text, member_or_empty(row, "id"));
    }
    buffer_append_text(text, "\n");
}

static void write_risers(Buffer *text, const cJSON *history)
{
    const cJSON *risers = member(history, "risers"), *riser;
    Columns columns = { 0 };

    if (!risers || !risers->child)
        return;
    columns_add_each(&columns, riser_columns, ARRAY_SIZE(riser_columns));
    cJSON_ArrayForEach (riser, risers)
        if (member_text(riser, "program")) {
            columns_add(&columns, "program");
            columns_add(&columns, "pid");
        }
    buffer_append_text(text, "\n");
    table_writer.write_list(text, &columns, history, risers);
}

static int write_story(Client *client, Story *story, const cJSON *points, Buffer *text, Error *error)
{
    story->since = member_or_zero(story->history, "since");
    story->until = fmax(member_or_zero(story->history, "until"), story->since + 0.01);

    double peak = fill_plot(story, points);
    ShortText start = format_local_time(story->since, true), end = format_local_time(story->until, true);
    int r = gather_happenings(client, story, peak, error);
    if (r < 0)
        return r;
    for (size_t i = 0; i < story->count; i++)
        plot_mark(&story->plot, story->happenings[i].time, story->happenings[i].mark);

    write_title(text, story->history, peak);
    plot_draw(&story->plot,
              &(PlotFrame){ plot_width_for(STDOUT_FILENO), NAN, start.text, end.text,
                            .key = "  s start  x exit  ! incident  blank: no record" },
              text);
    if (story->count > 0)
        buffer_append_text(text, "\n");
    if (story->count > SHOWN_EVENTS)
        buffer_printf(text, "%zu earlier events are left out; --until shows them.\n",
                      story->count - SHOWN_EVENTS);
    for (size_t i = story->count - MIN(story->count, SHOWN_EVENTS); i < story->count; i++)
        write_happening(text, &story->happenings[i]);
    write_risers(text, story->history);
    return 0;
}

static int run(const Invocation *invocation, Error *error)
{
    CLEANUP(buffer_done) Buffer route = { 0 }, text = { 0 };
    CLEANUP(story_freep) Story *story = calloc(1, sizeof *story);
    const cJSON *points = NULL;
    Columns columns = { 0 };

    if (!story)
        return error_set(error, -ENOMEM, "out of memory");
    int r = build_route(invocation, &route, error);
    if (r < 0 || (r = past_fetch(invocation->client, &route, "points", &story->history, &points, error)) < 0)
        return r;

    columns_add_each(&columns, point_columns, ARRAY_SIZE(point_columns));
    if (invocation->writer->abridged)
        r = write_story(invocation->client, story, points, &text, error);
    else
        invocation->writer->write_list(&text, &columns, story->history, points);
    return r < 0 ? r : output_flush(&text, error);
}

const Command history_command = {
    .name = "history",
    .operands = "[PID]",
    .max_operands = 1,
    .summary = "Plot the past of a process, a service or the host",
    .example = "memmon history --unit nginx --since yesterday",
    .prints_data = true,
    .asks_daemon = true,
    .options = {
        SERVICE_OPTIONS,
        { "container", "ID", "this container, by the start of its ID" },
        { "since", "TIME", "from this time (default: a day ago, or the process's start)" },
        { "until", "TIME", "up to this time (default: now)" },
    },
    .run = run,
};
