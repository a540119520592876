#include "notify/notice.h"

#include <stdio.h>
#include <sys/utsname.h>
#include <time.h>

#include "base/text.h"
#include "incident/announce.h"
#include "model/kinds.h"
#include "render/json.h"
#include "render/limit-alerts.h"
#include "render/subject.h"
#include "why/why.h"

enum {
    NOTICE_VERSION = 1,
    MAX_LINE_BYTES = 1024,
};

/* Texts are NULL or empty where they do not apply. */
typedef struct Draft {
    const char *event;
    Alert level;
    double time;
    double start_time;
    const char *key;
    const char *title;
    const char *why;
    const char *next;
    const char *program;
    pid_t pid;
    const char *unit;
    const char *cgroup;
    const char *pool;
    const char *reason;
    const char *limit_kind;
    double limit_bytes;
    double time_to_limit_seconds;
    const char *incident;
    unsigned count;
    PodNames names;
} Draft;

Alert notice_level(const cJSON *notice)
{
    return streq(member_or_empty(notice, "level"), "critical") ? ALERT_CRITICAL : ALERT_WARNING;
}

/* A name with a line break must not pass for another line. */
static void append_line(Buffer *text, const char *start, const char *line)
{
    char printable[MAX_LINE_BYTES];

    text_make_printable(printable, sizeof printable, line ?: "");
    if (printable[0])
        buffer_printf(text, "%s%s", start, printable);
}

/* What, when, why, and the next command. */
static void write_text(Buffer *text, const Draft *draft, const char *host)
{
    time_t time = (time_t)fmin(fmax(draft->time, 0), 0x1p40);
    char when[64] = "";
    struct tm local;

    if (localtime_r(&time, &local))
        strftime(when, sizeof when, "%F %T %Z", &local);
    buffer_append_text(text, streq(draft->event, "ended")      ? "Ended"
                             : streq(draft->event, "incident") ? "Incident"
                             : streq(draft->event, "test")     ? "Test"
                             : draft->level == ALERT_CRITICAL  ? "Critical"
                                                               : "Warning");
    append_line(text, " on ", host);
    append_line(text, ": ", draft->title);
    append_line(text, "\nWhen: ", when);
    append_line(text, "\nWhy: ", draft->why);
    append_line(text, "\nNext: ", draft->next);
}

static cJSON *finish(const Draft *draft)
{
    CLEANUP(buffer_done) Buffer text = { 0 }, output = { 0 };
    Json json = { .output = &output };
    struct utsname system;
    const char *host = uname(&system) == 0 ? system.nodename : "";

    write_text(&text, draft, host);
    json_open_object(&json, NULL);
    json_number(&json, "version", NOTICE_VERSION, 0);
    json_string(&json, "event", draft->event);
    json_string(&json, "level", field_word(FIELD_ALERT, draft->level));
    json_number(&json, "time", draft->time, 3);
    json_number(&json, "start_time", draft->start_time, 3);
    json_string(&json, "host", host);
    json_string(&json, "key", draft->key);
    json_string(&json, "text", buffer_text(&text));
    json_string(&json, "title", draft->title);
    json_string(&json, "why", draft->why);
    json_string(&json, "next", draft->next);
    json_string(&json, "program", draft->program);
    json_number(&json, "pid", draft->pid != 0 ? (double)draft->pid : NAN, 0);
    json_string(&json, "unit", draft->unit);
    json_string(&json, "cgroup", draft->cgroup);
    render_pod_names(&json, draft->names);
    json_string(&json, "pool", draft->pool);
    json_string(&json, "reason", draft->reason);
    json_string(&json, "limit_kind", draft->limit_kind);
    json_number(&json, fields[FIELD_LIMIT].name, draft->limit_bytes, 0);
    json_number(&json, fields[FIELD_TIME_TO_LIMIT].name, draft->time_to_limit_seconds, 0);
    json_string(&json, "incident", draft->incident);
    json_number(&json, "count", draft->count > 0 ? (double)draft->count : NAN, 0);
    json_close_object(&json);
    return text.failed || output.failed ? NULL : cJSON_Parse(buffer_text(&output));
}

/* It points into the notice. */
static Draft draft_from(const cJSON *notice)
{
    return (Draft){ member_or_empty(notice, "event"),
                    notice_level(notice),
                    member_or_zero(notice, "time"),
                    member_or_zero(notice, "start_time"),
                    member_text(notice, "key"),
                    member_or_empty(notice, "title"),
                    member_text(notice, "why"),
                    member_text(notice, "next"),
                    member_text(notice, "program"),
                    (pid_t)fmin(fmax(member_or_zero(notice, "pid"), 0), INT32_MAX),
                    member_text(notice, "unit"),
                    member_text(notice, "cgroup"),
                    member_text(notice, "pool"),
                    member_text(notice, "reason"),
                    member_text(notice, "limit_kind"),
                    member_number(notice, fields[FIELD_LIMIT].name),
                    NAN,
                    member_text(notice, "incident"),
                    0,
                    { member_text(notice, "pod_namespace"), member_text(notice, "pod_name"),
                      member_text(notice, "container_name") } };
}

static const char *path_of(const Subject *owner)
{
    return owner->kind == SUBJECT_CGROUP ? ((const Cgroup *)owner)->placement->path : "";
}

static const char *pool_of(const Subject *owner)
{
    return owner->kind == SUBJECT_POOL ? ((const Pool *)owner)->name : "";
}

/* A container that is started again has a new cgroup, in the same pod. */
void notice_key_of_alert(const LimitAlert *limit, Buffer *key)
{
    const Process *process = subject_process(limit->owner);
    const Workload *workload =
        limit->owner->kind == SUBJECT_CGROUP ? &((const Cgroup *)limit->owner)->placement->workload : NULL;

    if (process)
        buffer_printf(key, "%s of %s%s%s",
                      pool_of(limit->owner)[0] ? pool_of(limit->owner) : limit_kind_name(limit->kind),
                      process_program(process), process_unit(process)[0] ? " in " : "",
                      process_unit(process));
    else if (workload && workload->pod_uid[0])
        buffer_printf(key, "pod %s", workload->pod_uid);
    else
        buffer_append_text(key, workload ? path_of(limit->owner) : "host");
}

void notice_key_of_incident(const IncidentSummary *incident, Buffer *key)
{
    const char *place = incident->container_id[0] ? incident->pod_uid : incident->unit;

    buffer_printf(key, "%s of %s%s%s", incident_kind_names[incident->kind], incident->program,
                  place[0] ? " in " : "", place);
}

static void write_title(Buffer *title, const LimitAlert *limit, const Process *suspect, const char *unit)
{
    const Subject *owner = limit->owner;
    PodNames names = subject_pod_names(owner);

    if (subject_process(owner)) {
        buffer_printf(title, "%s (PID %d)", process_program(suspect), suspect->pid);
        pod_names_describe(&names, " in ", title);
    } else if (!pod_names_describe(&names, "The ", title)) {
        buffer_append_text(title, owner->kind == SUBJECT_HOST ? "The host" : unit[0] ? unit : path_of(owner));
    }
    if (!isnan(limit->stall_share))
        buffer_printf(title, " loses %.0f%% of its time waiting for memory, under its",
                      100 * limit->stall_share);
    else
        buffer_append_text(title,
                           isfinite(limit->time_to_limit_seconds) ? " will reach its" : " is close to its");
    if (owner->kind == SUBJECT_POOL || (subject_process(owner) && limit->kind != LIMIT_UNKNOWN))
        buffer_printf(title, " %s",
                      pool_of(owner)[0] ? pool_of(owner) : limit_name_in_words(limit_kind_name(limit->kind)));
    buffer_printf(title, " limit of %s", format_size(limit->limit_bytes).text);
    if (isnan(limit->stall_share) && isfinite(limit->time_to_limit_seconds))
        buffer_printf(title, " in about %s",
                      format_duration(fmax(round(limit->time_to_limit_seconds), 1)).text);
}

cJSON *notice_of_alert(const Model *model, const LimitAlert *limit, const char *key, const cJSON *earlier)
{
    CLEANUP(buffer_done) Buffer title = { 0 };
    CLEANUP(why_done) Why why = { .cause = NULL };
    const Subject *owner = limit->owner;
    const Process *suspect = limit_suspect(model, owner);
    const char *unit = owner->kind == SUBJECT_CGROUP ? ((const Cgroup *)owner)->placement->workload.unit : "";
    double now = model->boot_unix_time + model->time;

    write_title(&title, limit, suspect, unit);
    why_explain(model, owner, &(Question){ &VIEWER_OF_EVERYTHING, .at_limit = !isnan(limit->stall_share) },
                &why);
    if (title.failed)
        return NULL;
    return finish(&(Draft){ earlier ? "worsened" : "started", limit->alert, now,
                            earlier ? member_or_zero(earlier, "start_time") : now, key, buffer_text(&title),
                            buffer_text(&why.summary), why.next.length > 0 ? why.next.data : "memmon alerts",
                            suspect ? process_program(suspect) : NULL, suspect ? suspect->pid : 0,
                            suspect && process_unit(suspect)[0] ? process_unit(suspect) : unit,
                            path_of(owner), pool_of(owner), limit_alert_reason(limit),
                            limit_kind_name(limit->kind), limit->limit_bytes, limit->time_to_limit_seconds,
                            .names = subject_pod_names(suspect ? &suspect->subject : owner) });
}

cJSON *notice_of_end(const cJSON *alert, const char *explanation, double unix_time)
{
    Draft draft = draft_from(alert);
    char title[MAX_LINE_BYTES], why[2 * MAX_LINE_BYTES], next[64];
    double seconds = fmax(round(unix_time - draft.start_time), 1);

    snprintf(title, sizeof title, "The alert about %.500s has ended", draft.key ?: "memory");
    snprintf(why, sizeof why, "After %s. The last message was: %.1000s", format_duration(seconds).text,
             draft.title);
    snprintf(next, sizeof next, "memmon history --since -%.0fm", ceil(2 * seconds / MINUTE_SECONDS) + 10);
    draft.event = "ended";
    draft.time = unix_time;
    draft.title = explanation ?: title;
    draft.why = why;
    draft.next = next;
    return finish(&draft);
}

cJSON *notice_of_incident(const Incident *incident, const char *key, unsigned count)
{
    CLEANUP(buffer_done) Buffer title = { 0 }, why = { 0 };
    const IncidentSummary *summary = incident->summary;
    char next[64];

    incident_describe(&title, summary);
    buffer_printf(&why, "{%s}", buffer_text(&incident->evidence.why));
    snprintf(next, sizeof next, "memmon incidents %s", incident->id);

    CLEANUP(cJSON_Deletep) cJSON *evidence = cJSON_Parse(buffer_text(&why));
    if (title.failed)
        return NULL;
    return finish(&(Draft){ "incident",
                            ALERT_CRITICAL,
                            incident->time,
                            incident->time,
                            key,
                            buffer_text(&title),
                            member_text(member(evidence, "why"), "summary"),
                            next,
                            summary->program,
                            summary->pid,
                            summary->unit,
                            summary->cgroup,
                            summary->pool,
                            incident_kind_names[summary->kind],
                            summary->limit_kind,
                            summary->limit_bytes,
                            NAN,
                            incident->id,
                            count,
                            summary->names });
}

cJSON *notice_of_repeats(const cJSON *latest, unsigned count)
{
    Draft draft = draft_from(latest);
    char title[2 * MAX_LINE_BYTES];

    snprintf(title, sizeof title, "%u more since the last message. The latest: %.1000s", count, draft.title);
    draft.title = count > 1 ? title : draft.title;
    draft.count = count;
    return finish(&draft);
}

cJSON *notice_of_test(double unix_time)
{
    return finish(&(Draft){ "test", ALERT_WARNING, unix_time, unix_time, "test",
                            "memmond can reach this receiver. Nothing is wrong", .next = "memmon alerts",
                            .limit_bytes = NAN, .time_to_limit_seconds = NAN });
}
