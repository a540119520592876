#include "notify/bodies.h"

#include <strings.h>
#include <time.h>

#include "render/json.h"

#define ALERTS_PATH "/api/v2/alerts"
#define ZERO_WIDTH_SPACE "\xe2\x80\x8b"

/* An alert outlasts a few lost repeats. An incident has no end, so it is shown for a while. */
#define ALERT_SECONDS (5 * ALERTMANAGER_REPEAT_SECONDS)
#define INCIDENT_SECONDS (15 * MINUTE_SECONDS)

static void write_json(Buffer *output, const cJSON *notice)
{
    CLEANUP(freep) char *text = cJSON_PrintUnformatted(notice);

    output->failed |= !text;
    buffer_append_text(output, text ?: "");
}

/* Mattermost and others that take Slack's format would call a whole channel at these. */
static bool is_mention(const char *text)
{
    static const char *const words[] = { "@all", "@channel", "@everyone", "@here" };

    for (size_t i = 0; i < ARRAY_SIZE(words); i++)
        if (strncasecmp(text, words[i], strlen(words[i])) == 0)
            return true;
    return false;
}

static void write_slack(Buffer *output, const cJSON *notice)
{
    CLEANUP(buffer_done) Buffer text = { 0 };
    Json json = { .output = output };

    for (const char *c = member_or_empty(notice, "text"); *c; c++)
        if (strchr("&<>", *c))
            buffer_append_text(&text, *c == '&' ? "&amp;" : *c == '<' ? "&lt;" : "&gt;");
        else if (is_mention(c) || skip_prefix(c, "]("))
            buffer_printf(&text, "%c" ZERO_WIDTH_SPACE, *c);
        else
            buffer_append(&text, c, 1);
    output->failed |= text.failed;
    json_open_object(&json, NULL);
    json_string(&json, "text", buffer_text(&text));
    json_bool(&json, "mrkdwn", false);
    json_bool(&json, "unfurl_links", false);
    json_bool(&json, "unfurl_media", false);
    json_close_object(&json);
}

static void write_date(Json *json, const char *key, double seconds)
{
    time_t time = (time_t)fmin(fmax(seconds, 0), UINT32_MAX);
    char text[32] = "";
    struct tm utc;

    if (gmtime_r(&time, &utc))
        strftime(text, sizeof text, "%FT%TZ", &utc);
    json_string(json, key, text);
}

static void copy_text(Json *json, const char *key, const cJSON *notice, const char *name)
{
    if (member_text(notice, name))
        json_string(json, key, member_text(notice, name));
}

/* Labels are what identifies an alert there, so they have only what stays the same while it lasts. */
static void write_alert(Json *json, const cJSON *notice, const char *severity, double end_time)
{
    const char *event = member_or_empty(notice, "event");

    json_open_object(json, NULL);
    json_open_object(json, "labels");
    json_string(json, "alertname",
                streq(event, "incident") ? "MemmondIncident"
                : streq(event, "test")   ? "MemmondTest"
                                         : "MemmondLimit");
    json_string(json, "severity", severity);
    copy_text(json, "instance", notice, "host");
    copy_text(json, "key", notice, "key");
    copy_text(json, "incident", notice, "incident");
    json_close_object(json);
    json_open_object(json, "annotations");
    copy_text(json, "summary", notice, "title");
    copy_text(json, "description", notice, "text");
    copy_text(json, "program", notice, "program");
    copy_text(json, "unit", notice, "unit");
    copy_text(json, "pod_namespace", notice, "pod_namespace");
    copy_text(json, "pod_name", notice, "pod_name");
    copy_text(json, "container_name", notice, "container_name");
    json_close_object(json);
    write_date(json, "startsAt", fmin(member_or_zero(notice, "start_time"), end_time));
    write_date(json, "endsAt", end_time);
    json_close_object(json);
}

static void write_alerts(Json *json, const cJSON *notice, double now)
{
    const char *event = member_or_empty(notice, "event");

    if (streq(event, "worsened"))
        write_alert(json, notice, "warning", now);
    write_alert(json, notice, member_or_empty(notice, "level"),
                streq(event, "ended") ? now
                                      : now + (streq(event, "incident") ? INCIDENT_SECONDS : ALERT_SECONDS));
}

static void write_alertmanager(Buffer *output, const cJSON *notices, double now)
{
    Json json = { .output = output };
    const cJSON *notice;

    json_open_array(&json, NULL);
    if (cJSON_IsArray(notices))
        cJSON_ArrayForEach (notice, notices)
            write_alert(&json, notice, member_or_empty(notice, "level"), now + ALERT_SECONDS);
    else
        write_alerts(&json, notices, now);
    json_close_array(&json);
}

void body_write(Buffer *output, ReceiverFormat format, const cJSON *notice, double now)
{
    if (format == FORMAT_ALERTMANAGER)
        write_alertmanager(output, notice, now);
    else if (format == FORMAT_SLACK)
        write_slack(output, notice);
    else
        write_json(output, notice);
    buffer_append_text(output, "\n");
}

void body_write_url(Buffer *output, const Receiver *receiver)
{
    const char *url = receiver->url, *query = url + strcspn(url, "?#");
    size_t length = (size_t)(query - url);

    if (receiver->format != FORMAT_ALERTMANAGER || strstr(url, ALERTS_PATH)) {
        buffer_append_text(output, url);
        return;
    }
    buffer_append(output, url, length - (url[length - 1] == '/'));
    buffer_printf(output, ALERTS_PATH "%s", query);
}
