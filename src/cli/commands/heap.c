/* memmon heap: the stacks that allocated a process's memory, or a group's. */

#include <errno.h>

#include "base/log.h"
#include "cli/command.h"
#include "cli/heap/options.h"
#include "cli/moment.h"
#include "cli/output/output.h"

enum {
    TABLE_STACKS = 10
};

typedef struct Query {
    pid_t pid;         /* 0 for a group */
    const char *group; /* NULL for a process */
    const char *agent; /* NULL for all */
    const View *view;
    const Format *format;
    int limit;
    bool all_frames;
    double since; /* NAN for the whole heap */
} Query;

static int parse_query(const Invocation *invocation, Query *query, Error *error)
{
    int r = invocation_label(invocation, "group", &query->group, error);

    if (r >= 0 && !query->group == (invocation->operand_count == 0))
        return error_set(error, -EINVAL, "heap needs either a PID or --group");
    if (r >= 0 && !query->group)
        r = invocation_pid(invocation, &query->pid, error);
    query->all_frames = invocation_option(invocation, "all-frames");
    query->agent = invocation_option(invocation, "agent");
    if (r >= 0)
        r = heap_check_agent(query->agent, error);
    if (r >= 0)
        r = heap_parse_view(invocation_option(invocation, "view"), &query->view, error);
    if (r >= 0)
        r = heap_parse_format(invocation_option(invocation, "output"), &query->format, error);
    if (r >= 0)
        r = invocation_count(invocation, "limit", &query->limit, error);
    if (r >= 0)
        r = invocation_moment(invocation, "since", &query->since, error);
    if (r >= 0 && !isnan(query->since) && query->view != heap_views)
        return error_set(error, -EINVAL, "--since goes only with the live view");
    if (r >= 0 && query->limit == 0)
        query->limit = query->format->write == heap_write_table ? TABLE_STACKS : INT32_MAX;
    return r;
}

static void build_route(Buffer *route, const Invocation *invocation, const Query *query)
{
    bool pprof = !query->format->write;

    buffer_append_text(route, pprof ? "" : "/api/v1");
    if (query->group) {
        buffer_append_text(route, "/groups");
        route_add_segment(route, query->group);
    } else {
        buffer_printf(route, "/processes/%d", query->pid);
    }
    buffer_printf(route, "%s/heap?limit=%d", pprof ? "/debug/pprof" : "", query->limit);
    route_add_parameter(route, "agent", query->agent);
    route_add_moment(route, "since", query->since);
    if (query->format->write == heap_write_folded || query->format->write == heap_write_svg)
        route_add_parameter(route, "frames", "tree");
    /* With no view named, pprof gets the four values of a Go heap profile. */
    route_add_parameter(route, "view", invocation_option(invocation, "view"));
}

static int fetch_pprof(Client *client, const Query *query, const char *route, Buffer *output, Error *error)
{
    int r = heap_check_pprof_output(error);

    if (r < 0)
        return r;
    do
        r = client_get_gzip(client, route, output, error);
    while (client_wait_for_newborn(r, query->pid));
    return r;
}

static int fetch_report(Client *client, const Query *query, const char *route, Buffer *output, Error *error)
{
    CLEANUP(cJSON_Deletep) cJSON *heap = NULL;
    CLEANUP(buffer_done) Buffer title = { 0 };
    int r;

    do
        r = client_get(client, route, &heap, error);
    while (client_wait_for_newborn(r, query->pid));
    if (r < 0)
        return r;

    buffer_printf(&title, "%s of %s ", query->view->title, query->group ? "group" : "process");
    if (query->group)
        append_printable(&title, query->group);
    else
        buffer_printf(&title, "%d", query->pid);
    if (member_number(heap, "since") > 0)
        buffer_printf(&title, ", added since %s", format_local_time(member_number(heap, "since"), true).text);
    return heap_write(output, heap, buffer_text(&title), query->view, query->format, query->all_frames,
                      error);
}

/* The profile has it as a comment, which few viewers show. */
static void warn_of_problem(const Invocation *invocation, Query query)
{
    CLEANUP(cJSON_Deletep) cJSON *heap = NULL;
    CLEANUP(buffer_done) Buffer route = { 0 };
    Error error;

    query.format = heap_formats;
    query.limit = 1;
    build_route(&route, invocation, &query);
    if (!route.failed && client_get(invocation->client, route.data, &heap, &error) == 0 &&
        member_text(heap, "problem"))
        log_warning("%s", member_text(heap, "problem"));
}

static int run(const Invocation *invocation, Error *error)
{
    CLEANUP(buffer_done) Buffer route = { 0 }, output = { 0 };
    Query query = { .view = heap_views, .format = heap_formats };

    int r = parse_query(invocation, &query, error);
    if (r < 0)
        return r;
    build_route(&route, invocation, &query);
    if (route.failed)
        return error_set(error, -ENOMEM, "out of memory");
    r = (query.format->write ? fetch_report : fetch_pprof)(invocation->client, &query, route.data, &output,
                                                           error);
    if (r >= 0 && !query.format->write)
        warn_of_problem(invocation, query);
    return r < 0 ? r : output_flush(&output, error);
}

const Command heap_command = {
    .name = "heap",
    .operands = "[PID]",
    .max_operands = 1,
    .summary = "Show the stacks that allocated the memory of a process or group",
    .example = "memmon heap --view growth 1234",
    .asks_daemon = true,
    .options = {
        { "view", "VIEW", "live (the default), growth, recent-garbage or frequent-garbage" },
        { "group", "NAME", "merge the profiles of this group's processes, in place of a PID" },
        { "agent", "AGENT", "only the stacks from this agent: native, jvm, node or go (default: all)" },
        { "limit", "N", "only the first N stacks (default: 10 in a table, else all)" },
        { "since", "TIME", "only what has been added since about then, such as -10m" },
        ALL_FRAMES_OPTION,
        { "output", "FORMAT", "table (the default), json, csv, pprof, folded or svg" },
    },
    .run = run,
};
