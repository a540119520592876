#include "agent/jvm/samples.h"

#include <stdlib.h>

#include "agent/common/attributes.h"
#include "agent/common/recorder.h"
#include "agent/jvm/frames.h"

enum {
    /* Each is a weak reference that the collector must visit. At the default rate they stand for 128 GiB. */
    MAX_TRACKED = 1 << 18,

    /* A thread learns of a new rate only at its next sample, so a sparser one is made by thinning this. */
    MAX_JVM_MEAN_BYTES = TABLE_DEFAULT_SAMPLE_BYTES,
};

typedef struct Tracked {
    struct Tracked *next;
    jweak object;
    uint64_t number;
    HeapSample sample;
} Tracked;

/* Shared with the program's threads. */
static Tracked *newborn;
static uint64_t births, mean_bytes, thinning_state;
static uint32_t tracked_count;
static bool is_closed;

static Tracked *young; /* newest first, as `newborn` is */
static Tracked *survivors, **cursor = &survivors;
static size_t survivor_count, survivors_due;
static bool has_sampler, is_sampling;

static uint64_t jvm_mean_bytes(uint64_t mean)
{
    return mean < MAX_JVM_MEAN_BYTES ? mean : MAX_JVM_MEAN_BYTES;
}

/* The chance of a sample is inverse to its weight. */
static bool is_thinned_out(uint64_t bytes, uint64_t mean, const SampleWeight *weight)
{
    if (mean <= MAX_JVM_MEAN_BYTES)
        return false;

    uint64_t state = FETCH_ADD(thinning_state, 1);
    return sampler_random(&state) % weight->objects >= sampler_weight(bytes, MAX_JVM_MEAN_BYTES).objects;
}

static Tracked *track(JNIEnv *jni, jobject object)
{
    Tracked *tracked = NULL;

    if (FETCH_ADD(tracked_count, 1) < MAX_TRACKED && !(*jni)->ExceptionCheck(jni))
        tracked = malloc(sizeof(*tracked));
    if (tracked) {
        tracked->object = (*jni)->NewWeakGlobalRef(jni, object);
        if (tracked->object)
            return tracked;
        (*jni)->ExceptionClear(jni);
        free(tracked);
    }
    FETCH_SUB(tracked_count, 1);
    return NULL;
}

void samples_add(jvmtiEnv *jvmti, JNIEnv *jni, JvmTable *table, jobject object, jclass type, uint64_t bytes)
{
    uint64_t mean = LOAD(mean_bytes);
    HeapSample sample = { .weight = sampler_weight(bytes, mean), .size_class = table_size_class(bytes) };

    if (!LOAD(table->table.header.control.enabled) || LOAD(is_closed) ||
        is_thinned_out(bytes, mean, &sample.weight))
        return;

    Tracked *tracked = track(jni, object);
    if (!tracked) {
        recorder_count_loss(&table->table);
        return;
    }

    /* With no room for its stack, a leak must still show in the totals. */
    sample.site = frames_find_site(jvmti, jni, table, type, 0);
    if (sample.site == RECORDER_FULL) {
        sample.site = RECORDER_FRAMELESS_SITE;
        recorder_count_drop(&table->table);
    }
    recorder_count_birth(&table->table, &sample);

    /* Numbered last, since no collection could free the object while this ran. */
    tracked->sample = sample;
    tracked->number = FETCH_ADD(births, 1);
    tracked->next = LOAD(newborn);
    while (!COMPARE_EXCHANGE(newborn, tracked->next, tracked))
        continue;
}

void samples_close(void)
{
    STORE(is_closed, true);
}

uint64_t samples_births(void)
{
    return LOAD(births);
}

void samples_set_rate(jvmtiEnv *jvmti, const JvmTable *table)
{
    static const jvmtiCapabilities sampler = { .can_generate_sampled_object_alloc_events = 1 };
    TableControl control = recorder_get_control(&table->table);

    /* Only one agent can have it, so it is left to others until it is needed. */
    if (control.enabled && !has_sampler)
        has_sampler = (*jvmti)->AddCapabilities(jvmti, &sampler) == JVMTI_ERROR_NONE;
    if (control.enabled && has_sampler && (!is_sampling || control.sample_bytes != mean_bytes)) {
        STORE(mean_bytes, control.sample_bytes);
        (*jvmti)->SetHeapSamplingInterval(jvmti, (jint)jvm_mean_bytes(control.sample_bytes));
    }
}

bool samples_obey(jvmtiEnv *jvmti, const JvmTable *table)
{
    bool wanted = recorder_get_control(&table->table).enabled;

    if (wanted)
        samples_set_rate(jvmti, table);
    if (!has_sampler)
        return !wanted;
    if (wanted != is_sampling)
        (*jvmti)->SetEventNotificationMode(jvmti, wanted ? JVMTI_ENABLE : JVMTI_DISABLE,
                                           JVMTI_EVENT_SAMPLED_OBJECT_ALLOC, NULL);
    is_sampling = wanted;
    return true;
}

void samples_stop(jvmtiEnv *jvmti)
{
    (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_DISABLE, JVMTI_EVENT_SAMPLED_OBJECT_ALLOC, NULL);
    is_sampling = false;
}

/* This does not keep the object alive, as making a local reference would. */
static bool is_dead(JNIEnv *jni, const Tracked *tracked)
{
    return (*jni)->IsSameObject(jni, tracked->object, NULL);
}

static void bury(JNIEnv *jni, JvmTable *table, Tracked *tracked)
{
    recorder_count_death(&table->table, &tracked->sample);
    (*jni)->DeleteWeakGlobalRef(jni, tracked->object);
    free(tracked);
    FETCH_SUB(tracked_count, 1);
}

/* Returns the list backwards, in front of `rest`. */
static Tracked *reverse(Tracked *list, Tracked *rest)
{
    while (list) {
        Tracked *next = list->next;

        list->next = rest;
        rest = list;
        list = next;
    }
    return rest;
}

void samples_sweep_young(JNIEnv *jni, JvmTable *table, uint64_t horizon)
{
    Tracked *dead = NULL;

    young = reverse(reverse(EXCHANGE(newborn, NULL), NULL), young);
    for (Tracked **link = &young; *link;) {
        Tracked *tracked = *link;

        if (is_dead(jni, tracked)) {
            /* What freed this one could have freed any that is older. */
            horizon = tracked->number > horizon ? tracked->number : horizon;
            *link = tracked->next;
            tracked->next = dead;
            dead = tracked;
        } else if (tracked->number < horizon) {
            FETCH_ADD(table->named.survivor_bytes[tracked->sample.site], tracked->sample.weight.bytes);
            *link = tracked->next;
            tracked->next = survivors;
            survivors = tracked;
            survivor_count++;
        } else {
            link = &tracked->next;
        }
    }

    /* Oldest first, so that the recent garbage is the newest. */
    while (dead) {
        Tracked *next = dead->next;

        bury(jni, table, dead);
        dead = next;
    }
    survivors_due = survivor_count;
}

void samples_sweep_survivors(JNIEnv *jni, JvmTable *table, size_t budget)
{
    for (; budget > 0 && survivors_due > 0 && survivors; budget--, survivors_due--) {
        if (!*cursor)
            cursor = &survivors;

        Tracked *tracked = *cursor;
        if (is_dead(jni, tracked)) {
            FETCH_SUB(table->named.survivor_bytes[tracked->sample.site], tracked->sample.weight.bytes);
            *cursor = tracked->next;
            survivor_count--;
            bury(jni, table, tracked);
        } else {
            cursor = &tracked->next;
        }
    }
}

void samples_forget(JNIEnv *jni, JvmTable *table)
{
    young = reverse(EXCHANGE(newborn, NULL), young);
    for (Tracked *tracked = survivors; tracked; tracked = tracked->next)
        FETCH_SUB(table->named.survivor_bytes[tracked->sample.site], tracked->sample.weight.bytes);
    for (Tracked *tracked = reverse(young, survivors), *next; tracked; tracked = next) {
        next = tracked->next;
        bury(jni, table, tracked);
    }
    young = survivors = NULL;
    cursor = &survivors;
    survivor_count = survivors_due = 0;
}
