#include "cli/commands/incident-report.h"

#include <math.h>

#include "base/text.h"
#include "cli/heap/stacks.h"
#include "cli/output/plot.h"
#include "cli/output/why.h"
#include "runtime/info.h"

/* A process that holds less of what counts against its limit does not explain the incident alone. */
#define MAJOR_SHARE 0.75

static bool has(const cJSON *object, const char *key, const char *text)
{
    return streq(member_or_empty(object, key), text);
}

static bool names_process(const cJSON *incident)
{
    return member_figure(incident, "pid") > 0;
}

/* NULL for the kernel. */
static const char *other_killer(const cJSON *incident)
{
    return has(incident, "killer", "kernel") ? NULL : member_text(incident, "killer");
}

static void append_name(Buffer *output, const char *before, const char *name)
{
    if (!name)
        return;
    buffer_append_text(output, before);
    append_printable(output, name);
}

static void append_who(Buffer *output, const cJSON *incident)
{
    if (names_process(incident)) {
        append_printable(output, member_text(incident, "program") ?: "A process");
        buffer_printf(output, " (PID %.0f)", member_figure(incident, "pid"));
    } else {
        buffer_append_text(output, has(incident, "kind", "critical-alert") ? "Memory use"
                                   : has(incident, "kind", "stall")        ? "Work"
                                                                           : "An unknown process");
    }
    if (!member_text(incident, "pod_name")) {
        append_name(output, " in ", member_text(incident, "unit"));
        return;
    }
    append_name(output, " in container ", member_text(incident, "container_name"));
    append_name(output, " of pod ", member_or_empty(incident, "pod_namespace"));
    append_name(output, "/", member_text(incident, "pod_name"));
}

static void append_limit(Buffer *output, const cJSON *incident)
{
    double bytes = member_figure(incident, "limit_bytes");

    if (isnan(bytes)) {
        buffer_append_text(output, "; the limit is not known");
        return;
    }
    buffer_printf(output, ", under the %s limit", format_size(bytes).text);
    if (has(incident, "limit_kind", "cgroup"))
        append_name(output, " of the cgroup ", member_text(incident, "limit_cgroup"));
    else if (has(incident, "limit_kind", "host"))
        buffer_append_text(output, " of the whole host");
    else if (has(incident, "limit_kind", "commit"))
        buffer_append_text(output, " on what the host may commit (CommitLimit)");
    else if (member_text(incident, "pool") && !member_text(incident, "oom_error"))
        append_name(output, " of its pool ", member_text(incident, "pool"));
    else if (has(incident, "limit_kind", "rlimit_as"))
        buffer_append_text(output, " on its address space (ulimit -v)");
    else if (has(incident, "limit_kind", "rlimit_data"))
        buffer_append_text(output, " on its data (ulimit -d)");
    else if (has(incident, "limit_kind", "pool"))
        buffer_append_text(output, has(incident, "oom_error", "heap")        ? " of its heap"
                                   : has(incident, "oom_error", "metaspace") ? " of its metaspace"
                                                                             : " of one of its pools");
}

static void write_headline(Buffer *output, const cJSON *incident)
{
    append_who(output, incident);
    if (has(incident, "kind", "oom-kill"))
        buffer_printf(output, " was %skilled for lack of memory",
                      has(incident, "victim", "inferred") ? "probably " : "");
    else if (has(incident, "kind", "jvm-oom"))
        buffer_append_text(output, " raised an OutOfMemoryError");
    else if (has(incident, "kind", "critical-alert"))
        buffer_append_text(output, " raised a critical alert");
    else if (has(incident, "kind", "oom-exit"))
        buffer_printf(output, " %sran out of memory and exited",
                      has(incident, "victim", "inferred") ? "probably " : "");
    else if (has(incident, "kind", "stall"))
        buffer_printf(output, " lost %.0f%% of its time waiting for memory",
                      100 * member_figure(incident, "stall_ratio"));
    else
        append_name(output, " had an incident of kind ", member_text(incident, "kind"));
    append_name(output, " by ", other_killer(incident));
    buffer_printf(output, " at %s", format_local_time(member_figure(incident, "time"), true).text);
    append_limit(output, incident);
    buffer_append_text(output, ".\n");
}

static const char *certainty_of(const cJSON *incident)
{
    if (has(incident, "kind", "jvm-oom"))
        return "The JVM reported this itself, and may have lived on.\n";
    if (has(incident, "kind", "critical-alert"))
        return "This was a forecast of running out, and not a kill.\n";
    if (has(incident, "kind", "stall"))
        return "Nothing was killed: the kernel kept it waiting while it looked for memory.\n";
    if (has(incident, "kind", "oom-exit"))
        return has(incident, "victim", "confirmed") ? "This is confirmed: its agent saw it run out.\n"
                                                    : "This is inferred: it was about to reach the limit "
                                                      "when it was last read, and then it ended.\n";
    if (!has(incident, "kind", "oom-kill"))
        return "";
    if (has(incident, "killer", "systemd-oomd"))
        return names_process(incident)
                   ? "systemd-oomd killed the whole cgroup, and this was its largest process.\n"
                   : "systemd-oomd killed the whole cgroup, and names no process.\n";
    if (has(incident, "killer", "kubelet"))
        return names_process(incident)
                   ? "The kubelet evicted the whole pod, and this was its largest process.\n"
                   : "The kubelet evicted the whole pod, and names no process.\n";
    if (has(incident, "victim", "confirmed"))
        return "The victim is confirmed: its killer named it, or nothing else in its cgroup was dying.\n";
    if (has(incident, "victim", "inferred"))
        return "The victim is inferred: the kernel names none, and this is the likeliest of those that died "
               "then.\n";
    return "The victim is unknown: the kernel counted a kill, but no process fitted. It may have been "
           "short-lived.\n";
}

static void write_count(Buffer *output, const cJSON *incident)
{
    if (member_figure(incident, "count") > 1)
        buffer_printf(output, "It has happened %.0f times since %s; what follows is from the latest.\n",
                      member_figure(incident, "count"),
                      format_local_time(member_figure(incident, "first_time"), true).text);
    if (cJSON_IsTrue(member(incident, "has_first")))
        buffer_append_text(output, "--evidence first shows the first.\n");
}

/* A heading and a row for each of the columns that has a value, or nothing if none has. */
static void write_known(Buffer *output, const char *heading, const cJSON *row, const Column *items,
                        size_t count)
{
    Columns columns = { 0 };

    for (size_t i = 0; i < count; i++) {
        const cJSON *value = column_value(&items[i], row);
        if (value && !cJSON_IsNull(value))
            columns_add_each(&columns, &items[i], 1);
    }
    if (columns.count == 0)
        return;
    buffer_printf(output, "\n%s", heading);
    table_writer.write_one(output, &columns, row);
}

static void write_process(Buffer *output, const cJSON *incident)
{
    static const Column items[] = {
        { "used_bytes", "counted against the limit", COLUMN_BYTES },
        { "consumption_bytes", "last consumption", COLUMN_BYTES },
        { "process.peak_bytes", "peak", COLUMN_BYTES },
        { "process.start_time_seconds", "started", COLUMN_DATE },
        { "process.user", "user", COLUMN_TEXT },
        { "group", "group", COLUMN_TEXT },
        { "cgroup", "cgroup", COLUMN_TEXT },
        { "container_id", "container", COLUMN_TEXT },
        { "pod_uid", "pod", COLUMN_TEXT },
        { "oom_error", "ran out of", COLUMN_TEXT },
    };

    Column shown[ARRAY_SIZE(items)];

    memcpy(shown, items, sizeof shown);
    if (has(incident, "limit_kind", "pool")) {
        shown[0].title = "pool last seen at";
        shown[1].title = "whole process";
    }
    write_known(output, "", incident, shown, ARRAY_SIZE(shown));
}

static void write_forecast(Buffer *output, const cJSON *incident)
{
    static const FieldId shown[] = { FIELD_TREND,         FIELD_ALERT,    FIELD_GROWTH,
                                     FIELD_TIME_TO_LIMIT, FIELD_HEADROOM, FIELD_CEILING };
    Columns columns = { 0 };

    for (size_t i = 0; i < ARRAY_SIZE(shown); i++)
        columns_add_field(&columns, shown[i]);
    const cJSON *forecast = member(incident, "forecast");
    write_known(output,
                has(forecast, "subject", "cgroup") ? "The cgroup's forecast as it stood\n"
                : has(forecast, "subject", "host") ? "The host's forecast as it stood\n"
                                                   : "The forecast as it stood\n",
                forecast, columns.items, columns.count);
}

/* Returns false, and writes nothing, if the points span no time. */
static bool write_plot(Buffer *output, const char *whose, const cJSON *points, double limit_bytes, int width)
{
    Plot plot = { 0 };
    const cJSON *point;
    double last = 0;

    cJSON_ArrayForEach (point, points) {
        double time = member_figure(point, "time"), bytes = member_figure(point, "consumption_bytes");

        if (time >= last && !isnan(bytes)) {
            plot_add(&plot, time, bytes, PLOT_PLAIN);
            last = time;
        }
    }
    if (plot.span_seconds == 0)
        return false;

    ShortText start = format_local_time(plot.first_seconds, true), end = format_local_time(last, true);
    buffer_printf(output, "\nMemory of %s over the last %s\n", whose,
                  format_duration(plot.span_seconds).text);
    plot_draw(&plot, &(PlotFrame){ width, limit_bytes, start.text, end.text, .key = "" }, output);
    return true;
}

static double last_bytes(const cJSON *points)
{
    return member_figure(cJSON_GetArrayItem(points, cJSON_GetArraySize(points) - 1), "consumption_bytes");
}

static void write_plots(Buffer *output, const cJSON *incident, int width)
{
    const cJSON *own = member(incident, "history"), *shared = member(incident, "limit_history");
    const char *whose = has(incident, "history_subject", "pool")     ? "the pool"
                        : has(incident, "history_subject", "cgroup") ? "the cgroup"
                        : has(incident, "history_subject", "host")   ? "the host"
                                                                     : "the process";
    double limit_bytes = member_figure(incident, "limit_bytes");

    bool drawn = write_plot(output, whose, own, limit_bytes, width);
    if (!drawn || last_bytes(own) < MAJOR_SHARE * last_bytes(shared))
        drawn |= write_plot(output, "everything under the limit", shared, limit_bytes, width);
    if (!drawn)
        buffer_append_text(output, "\nThere is too little history for a plot.\n");
}

static void write_neighbours(Buffer *output, const cJSON *incident)
{
    const cJSON *neighbours = member(incident, "neighbours");
    Columns columns = { 0 };

    if (!cJSON_IsArray(neighbours) || !neighbours->child)
        return;
    columns_add(&columns, "pid");
    columns_add(&columns, member(neighbours->child, "program") ? "program" : "comm");
    columns_add_field(&columns, FIELD_CONSUMPTION);
    columns_add_field(&columns, FIELD_GROWTH);
    columns_add(&columns, "unit");
    buffer_append_text(output, "\nThe largest neighbours\n");
    table_writer.write_list(output, &columns, incident, neighbours);
}

void incident_write_report(Buffer *output, const cJSON *incident, int width)
{
    write_headline(output, incident);
    buffer_append_text(output, certainty_of(incident));
    write_count(output, incident);
    if (member_text(member(incident, "why"), "summary")) {
        buffer_append_text(output, "\n");
        why_write_parts(output, member(incident, "why"));
    }
    write_process(output, incident);
    write_plots(output, incident, width);
    write_forecast(output, incident);
    write_neighbours(output, incident);
}

bool incident_write_next_step(Buffer *output, const cJSON *incident)
{
    static const char *const without_stacks[] = { "tmpfs",         "kernel",        "sockets",
                                                  "shared-memory", "copy-on-write", "processes" };
    const cJSON *why = member(incident, "why");

    if (text_find(member_or_empty(why, "cause"), without_stacks, ARRAY_SIZE(without_stacks)) < 0)
        return false;
    if (cJSON_IsTrue(member(incident, "has_heap")))
        buffer_append_text(
            output, "Its heap was not the cause, so its stacks are left out; --view live shows them.\n");
    append_name(output, "Next: ", member_text(why, "next"));
    buffer_append_text(output, "\n");
    return true;
}

void incident_write_agent_advice(Buffer *output, const cJSON *incident)
{
    const cJSON *process = member(incident, "process");
    bool is_service =
        !member_text(incident, "container_id") && strstr(member_or_empty(incident, "unit"), ".service");

    if (!names_process(incident)) {
        buffer_append_text(output, "There are no stacks, since no process is named.\n");
    } else if (cJSON_IsTrue(member(incident, "has_heap")) && member_text(incident, "withheld")) {
        buffer_append_text(output, "Its stacks were kept, but are not yours to see.\n");
    } else if (cJSON_IsNull(process) && has(incident, "kind", "oom-kill")) {
        buffer_append_text(output, "There are no stacks, since the daemon never saw it running.\n");
    } else if (member_text(process, "agent")) {
        buffer_append_text(output, "There are no stacks: it had an agent, but no profile could be kept.\n");
    } else {
        buffer_append_text(
            output,
            "There are no stacks, since it had no agent. Once it runs again, \"memmon heap PID\" gives\n"
            "the exact line that adds one. With the installed daemon and a program that is not static,\n");
        runtime_write_advice(output, member_or_empty(process, "runtime"), is_service ? "" : NULL);
    }
}
