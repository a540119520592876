#include "notify/topics.h"

/* What has come back is held for this long, and twice as long each time. */
#define FIRST_HOLD_SECONDS (15 * MINUTE_SECONDS)
#define MAX_HOLD_SECONDS (4 * HOUR_SECONDS)

/* After this long in peace, a topic begins anew. */
#define FORGET_SECONDS (6 * HOUR_SECONDS)

/* For the log to learn how an alert ended, and after a restart for the alert to be back. */
#define EXPLANATION_SECONDS 60

/* When many programs die together, the rest share one topic. */
#define OTHERS_KEY "other incidents"

enum {
    MAX_TOPICS = 256,
    MAX_HELD_PROGRAMS = 5,
    MAX_RETURNS = 8,
};

struct Topic {
    Topic *next;
    bool is_incident;
    bool is_present; /* its alert, in this poll */
    cJSON *notice;   /* the latest of an alert that has not ended, or of incidents that are held; else NULL */
    unsigned returns; /* of the alert; for incidents, the messages so far */
    unsigned held;    /* incidents */
    double time;      /* when the alert was last there, or the last message about incidents went */
    uint64_t serials[2];
    char *explanation;
    char key[];
};

static Topic *get_topic(Topics *topics, const char *key, bool is_incident)
{
    for (Topic *topic = topics->first; topic; topic = topic->next)
        if (topic->is_incident == is_incident && streq(topic->key, key))
            return topic;

    Topic *topic = topics->count < MAX_TOPICS ? calloc(1, sizeof *topic + strlen(key) + 1) : NULL;
    if (!topic)
        return NULL;
    *topic = (Topic){ topics->first, is_incident, .time = -INFINITY };
    stpcpy(topic->key, key);
    topics->count++;
    return topics->first = topic;
}

static void remove_topic(Topics *topics, Topic **link)
{
    Topic *topic = *link;

    *link = topic->next;
    topics->count--;
    cJSON_Delete(topic->notice);
    free(topic->explanation);
    free(topic);
}

void topics_done(Topics *topics)
{
    while (topics->first)
        remove_topic(topics, &topics->first);
}

static double hold_seconds(const Topic *topic)
{
    return topic->returns == 0 ? 0
                               : fmin(ldexp(FIRST_HOLD_SECONDS, (int)topic->returns - 1), MAX_HOLD_SECONDS);
}

static void replace_notice(Topics *topics, Topic *topic, cJSON *notice)
{
    cJSON_Delete(topic->notice);
    topic->notice = notice;
    topics->has_changed = true;
}

/* A notice that there was no memory for is tried again at the next poll. */
static void note_alert(Topics *topics, Model *model, const LimitAlert *limit)
{
    CLEANUP(buffer_done) Buffer key = { 0 };

    notice_key_of_alert(limit, &key);

    Topic *topic = key.failed ? NULL : get_topic(topics, buffer_text(&key), false);
    if (!topic) {
        model->health.bound_hits[topics->count == MAX_TOPICS ? BOUND_NOTIFICATIONS : BOUND_MEMORY]++;
        return;
    }
    if (!topic->notice || limit->alert > notice_level(topic->notice)) {
        cJSON *notice = notice_of_alert(model, limit, topic->key, topic->notice);

        if (!notice)
            return;
        if (!topic->notice && isfinite(topic->time))
            topic->returns = MIN(topic->returns + 1, MAX_RETURNS);
        replace_notice(topics, topic, notice);
        topics->handler(cJSON_Duplicate(notice, true), topics->context);
    }
    topic->is_present = true;
    topic->time = model->time;
    topic->serials[0] = limit->owner->serial;
    topic->serials[1] = limit->worst->serial;
    free(TAKE_POINTER(topic->explanation));
}

void topics_note_ending(Topics *topics, uint64_t serial, const char *explanation)
{
    for (Topic *topic = topics->first; topic; topic = topic->next)
        if (topic->notice && !topic->explanation &&
            (topic->serials[0] == serial || topic->serials[1] == serial))
            topic->explanation = strdup(explanation);
}

static void end_alert(Topics *topics, Topic *topic, const Model *model)
{
    double quiet_seconds = model->time - topic->time;

    if (quiet_seconds < hold_seconds(topic) || (!topic->explanation && quiet_seconds < EXPLANATION_SECONDS))
        return;

    cJSON *notice = notice_of_end(topic->notice, topic->explanation, model->boot_unix_time + topic->time);
    if (!notice)
        return;
    replace_notice(topics, topic, NULL);
    topics->handler(notice, topics->context);
}

static void tell_incidents(Topics *topics, Topic *topic, double now)
{
    cJSON *notice =
        now - topic->time >= hold_seconds(topic) ? notice_of_repeats(topic->notice, topic->held) : NULL;

    if (!notice)
        return;
    replace_notice(topics, topic, NULL);
    topic->held = 0;
    topic->time = now;
    topic->returns = MIN(topic->returns + 1, MAX_RETURNS);
    topics->handler(notice, topics->context);
}

void topics_review(Topics *topics, Model *model)
{
    LimitAlerts limits;

    limit_alerts_find(model, &limits);
    for (Topic *topic = topics->first; topic; topic = topic->next)
        topic->is_present = false;
    for (size_t i = 0; i < limits.count; i++)
        note_alert(topics, model, &limits.items[i]);
    for (Topic **link = &topics->first, *topic; (topic = *link);) {
        if (topic->notice && topic->is_incident)
            tell_incidents(topics, topic, model->time);
        else if (topic->notice && !topic->is_present)
            end_alert(topics, topic, model);

        /* Incidents that have stayed away for as long again as they were held are news when they come back.
         */
        if (!topic->notice &&
            model->time - topic->time > (topic->is_incident ? 2 * hold_seconds(topic) : FORGET_SECONDS))
            remove_topic(topics, link);
        else
            link = &topic->next;
    }
}

static bool is_crowded(const Topics *topics, const char *key, double now)
{
    unsigned held = 0;

    for (const Topic *topic = topics->first; topic; topic = topic->next) {
        if (topic->is_incident && streq(topic->key, key))
            return false;
        held += topic->is_incident && now - topic->time < MINUTE_SECONDS;
    }
    return held >= MAX_HELD_PROGRAMS || topics->count >= MAX_TOPICS / 2;
}

void topics_note_incident(Topics *topics, Model *model, const Incident *incident, unsigned count)
{
    CLEANUP(buffer_done) Buffer key = { 0 };

    /* These are the record of an alert, which has been told. */
    if (incident->summary->kind == INCIDENT_CRITICAL_ALERT || incident->summary->kind == INCIDENT_STALL)
        return;
    notice_key_of_incident(incident->summary, &key);

    Topic *topic = get_topic(
        topics, is_crowded(topics, buffer_text(&key), model->time) ? OTHERS_KEY : buffer_text(&key), true);
    cJSON *notice = topic ? notice_of_incident(incident, topic->key, count) : NULL;
    if (!notice) {
        model->health.bound_hits[BOUND_NOTIFICATIONS]++;
        return;
    }
    replace_notice(topics, topic, notice);
    topic->held += count;
    tell_incidents(topics, topic, model->time);
}

void topics_list_alerts(const Topics *topics, Alert level, cJSON *array)
{
    for (const Topic *topic = topics->first; topic; topic = topic->next)
        if (topic->notice && !topic->is_incident && notice_level(topic->notice) >= level)
            cJSON_AddItemReferenceToArray(array, topic->notice);
}

cJSON *topics_save(const Topics *topics)
{
    CLEANUP(cJSON_Deletep) cJSON *array = cJSON_CreateArray();

    for (const Topic *topic = topics->first; array && topic; topic = topic->next) {
        cJSON *item = cJSON_CreateObject();

        if (!cJSON_AddItemToArray(array, item) || !cJSON_AddStringToObject(item, "key", topic->key) ||
            !cJSON_AddBoolToObject(item, "is_incident", topic->is_incident) ||
            !cJSON_AddNumberToObject(item, "returns", topic->returns) ||
            !cJSON_AddNumberToObject(item, "held", topic->held) ||
            (topic->notice && !cJSON_AddItemReferenceToObject(item, "notice", topic->notice)))
            return NULL;
    }
    return TAKE_POINTER(array);
}

void topics_restore(Topics *topics, const cJSON *saved, double now)
{
    const cJSON *item;

    cJSON_ArrayForEach (item, saved) {
        Topic *topic =
            get_topic(topics, member_or_empty(item, "key"), cJSON_IsTrue(member(item, "is_incident")));

        if (!topic || isfinite(topic->time))
            continue;
        topic->time = now;
        topic->returns = (unsigned)fmin(fmax(member_or_zero(item, "returns"), 0), MAX_RETURNS);
        topic->held = (unsigned)fmin(fmax(member_or_zero(item, "held"), 0), INT32_MAX);
        replace_notice(topics, topic,
                       cJSON_IsObject(member(item, "notice")) ? cJSON_Duplicate(member(item, "notice"), true)
                                                              : NULL);
    }
}
