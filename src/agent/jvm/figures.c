#include "agent/jvm/figures.h"

#include <string.h>

#include "agent/common/attributes.h"
#include "agent/jvm/beans.h"
#include "agent/jvm/buffers.h"
#include "agent/jvm/clock.h"
#include "agent/jvm/explicit-gc.h"
#include "agent/jvm/samples.h"

enum {
    /* Some of the heap is never usable, such as a survivor space or a collector's reserve. */
    CROWDED_WITHIN_PART = 6,
    CROWDED_WITHIN_BYTES = 2 << 20,

    /* After an OutOfMemoryError, this many collections without another show that there is room again. */
    RECOVERY_COLLECTIONS = 8,

    /* Without the beans, the use after collection is the least that is seen in this time. */
    SETTLING_MILLISECONDS = 250,

    /* A heap whose use stands still this long is taken for idle. */
    IDLE_MILLISECONDS = 5,

    /* A program lets go of much as an error unwinds it. Deaths wait this long, so that the daemon's next poll
     * finds the heap as it was, but at most half of the time. */
    HOLD_MILLISECONDS = 3000,

    SURVIVORS_PER_TURN = 2048,
    MAX_TRIES = 4,
};

/* Written by the JVM's events. */
static uint64_t pauses, births_at_pause, loaded_classes, heap_errors, held_until;

static Census census;
static Buffers buffers = BUFFERS_INITIAL;
static JvmFigures figures = { .heap = { JVM_UNKNOWN, JVM_UNKNOWN, JVM_UNKNOWN },
                              .metaspace = { JVM_UNKNOWN, JVM_UNKNOWN, JVM_UNKNOWN },
                              .collected_bytes = JVM_UNKNOWN };
static bool is_sweep_owed;
static uint64_t seen_heap_errors, recovered_at, seen_classes = JVM_UNKNOWN;

/* While collections have run that the figures do not show. */
static uint64_t unsettled_since, least_used = JVM_UNKNOWN;

void figures_note_pause(void)
{
    STORE(births_at_pause, samples_births());
    FETCH_ADD(pauses, 1);
    explicit_gc_restore();
}

void figures_note_class(void)
{
    FETCH_ADD(loaded_classes, 1);
}

void figures_note_exhaustion(JvmTable *table, jint flags, const char *description)
{
    const char *text = description ? description : "";
    JvmOomKind kind = JVM_OOM_OTHER;

    if (!(flags & JVMTI_RESOURCE_EXHAUSTED_OOM_ERROR))
        return;
    if (strstr(text, "Metaspace") || strstr(text, "class space"))
        kind = JVM_OOM_METASPACE;
    else if (flags & JVMTI_RESOURCE_EXHAUSTED_JAVA_HEAP && !strstr(text, "exceeds VM limit"))
        kind = JVM_OOM_HEAP;

    uint64_t now = clock_milliseconds();
    if (now >= LOAD(held_until) + HOLD_MILLISECONDS)
        STORE(held_until, now + HOLD_MILLISECONDS);
    FETCH_ADD(table->header.oom_errors[kind], 1);
    FETCH_ADD(heap_errors, kind == JVM_OOM_HEAP);
}

bool figures_open(JNIEnv *jni)
{
    return beans_open(jni, &census);
}

/* Whether the beans' few objects can be allocated without causing an error or a desperate collection. */
static bool has_room(void)
{
    uint64_t used = figures.heap.used_bytes, limit = figures.heap.limit_bytes, errors = LOAD(heap_errors);

    if (errors != seen_heap_errors)
        recovered_at = census.counts.all + RECOVERY_COLLECTIONS;
    seen_heap_errors = errors;
    if (used == JVM_UNKNOWN || (census.counts.all < recovered_at && used > limit / 2))
        return false;
    return used + CROWDED_WITHIN_BYTES < limit - limit / CROWDED_WITHIN_PART;
}

static void read_heap(JNIEnv *jni)
{
    JvmSpace heap = beans_read_heap(jni);

    if (heap.used_bytes != JVM_UNKNOWN)
        figures.heap = heap;
}

static CensusReading read_census(JNIEnv *jni)
{
    CensusReading reading = { 0 };

    for (int tries = 0; tries < MAX_TRIES; tries++) {
        reading.births = samples_births();
        reading.pauses = LOAD(pauses);
        reading.births_at_pause = LOAD(births_at_pause);
        beans_read_collections(jni, reading.counts);
        if (LOAD(pauses) == reading.pauses)
            break;
    }
    return reading;
}

/* The counts are published only with the use that they led to. */
static void settle(uint64_t collected_bytes)
{
    figures.collected_bytes = collected_bytes;
    figures.collections = census.counts.all;
    figures.full_collections = census.counts.full;
    figures.concurrent_collections = census.counts.concurrent;
    least_used = JVM_UNKNOWN;
}

static uint64_t read_collected(JNIEnv *jni)
{
    bool all_were_full =
        census.counts.all - figures.collections == census.counts.full - figures.full_collections;

    return has_room() ? beans_read_collected(jni, !all_were_full && !census.has_cycles) : JVM_UNKNOWN;
}

static void follow_collections(JNIEnv *jni)
{
    if (figures.collections == census.counts.all)
        return;

    uint64_t now = clock_milliseconds(), exact = read_collected(jni);
    if (least_used == JVM_UNKNOWN)
        unsettled_since = now;
    if (figures.heap.used_bytes < least_used)
        least_used = figures.heap.used_bytes;

    if (exact != JVM_UNKNOWN)
        settle(exact < figures.heap.used_bytes ? exact : figures.heap.used_bytes);
    else if (now - unsettled_since >= SETTLING_MILLISECONDS)
        settle(least_used);
}

/* Reading it allocates, which an idle JVM must be spared: it would collect in the end, unasked. */
static void follow_metaspace(JNIEnv *jni, bool is_allocating)
{
    /* Under -XX:-UsePerfData the JVM does not count them. */
    uint64_t unloaded = beans_read_unloaded_classes(jni);
    uint64_t classes = LOAD(loaded_classes) +
                       (unloaded != JVM_UNKNOWN ? unloaded : census.counts.full + census.counts.concurrent);

    if ((classes == seen_classes && !is_allocating) || !has_room())
        return;

    JvmSpace metaspace = beans_read_metaspace(jni);
    if (metaspace.used_bytes != JVM_UNKNOWN)
        figures.metaspace = metaspace;
    seen_classes = classes;
}

/* With no collector's count to go by, a pause proves nothing: the GC locker may have cut it short. */
static jweak make_canary(JNIEnv *jni)
{
    jbyteArray array = census.collector_count == 0 && has_room() ? (*jni)->NewByteArray(jni, 0) : NULL;
    jweak canary = array ? (*jni)->NewWeakGlobalRef(jni, array) : NULL;

    (*jni)->ExceptionClear(jni);
    (*jni)->DeleteLocalRef(jni, array);
    return canary;
}

/* Returns false if it is known not to have run. */
static bool force_collection(jvmtiEnv *jvmti, JNIEnv *jni)
{
    jweak canary = make_canary(jni);

    if (census.is_shenandoah || census.collector_count == 0)
        explicit_gc_allow(jvmti);

    bool may_have_run = (*jvmti)->ForceGarbageCollection(jvmti) == JVMTI_ERROR_NONE;
    explicit_gc_restore();
    if (canary) {
        may_have_run = may_have_run && (*jni)->IsSameObject(jni, canary, NULL);
        (*jni)->DeleteWeakGlobalRef(jni, canary);
    }
    return may_have_run;
}

/* The use may still fall, as a collector tidies up. */
static bool stays_idle(JNIEnv *jni)
{
    const struct timespec span = clock_span(IDLE_MILLISECONDS);

    nanosleep(&span, NULL);
    return beans_read_heap(jni).used_bytes <= figures.heap.used_bytes;
}

static void answer(jvmtiEnv *jvmti, JNIEnv *jni, uint64_t request)
{
    JvmAnswer result = { .request = request, .before_bytes = figures.heap.used_bytes };
    uint64_t births = samples_births();
    bool was_idle = stays_idle(jni);
    uint64_t start = clock_microseconds();
    bool may_have_run = force_collection(jvmti, jni);

    result.microseconds = clock_microseconds() - start;
    read_heap(jni);
    result.after_bytes = figures.heap.used_bytes;

    CensusReading reading = read_census(jni);
    bool is_idle = was_idle && stays_idle(jni) && samples_births() == births;
    result.ran = may_have_run && census_update_forced(&census, &reading, is_idle);

    /* A busy program has allocated again by now. In an idle one, asking the beans would itself add a thread's
     * allocation buffer to the use. */
    uint64_t exact = result.ran && !is_idle ? read_collected(jni) : JVM_UNKNOWN;
    if (exact < result.after_bytes)
        result.after_bytes = exact;
    if (result.ran)
        settle(result.after_bytes);
    figures.answer = result;
}

static void publish(JvmTable *table)
{
    JvmFigures *shared = &table->header.figures;

    STORE(shared->sequence, ++figures.sequence);
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    *shared = figures;
    memcpy((char *)table + JVM_DIRECT_OFFSET, &buffers.figures, sizeof(buffers.figures));
    STORE(shared->sequence, ++figures.sequence);
}

void figures_update(jvmtiEnv *jvmti, JNIEnv *jni, JvmTable *table)
{
    uint64_t request = LOAD(table->header.collect_requests);
    bool is_asked = request != figures.answer.request;

    figures.flags = JVM_FLAG_HAS_DIRECT | (samples_obey(jvmti, table) ? 0 : JVM_FLAG_SAMPLER_TAKEN) |
                    (census.is_zgc ? JVM_FLAG_HEAP_IS_SHARED : 0);

    CensusReading reading = read_census(jni);
    bool has_collected = census_update(&census, &reading).all > 0;
    read_heap(jni);
    if (is_asked)
        answer(jvmti, jni, request);
    follow_collections(jni);
    follow_metaspace(jni, has_collected && !is_asked);
    buffers_update(&buffers, &census, beans_read_direct(jni), clock_milliseconds());

    is_sweep_owed |= has_collected || is_asked;
    if (is_asked || clock_milliseconds() >= LOAD(held_until)) {
        if (is_sweep_owed)
            samples_sweep_young(jni, table, census.horizon);
        is_sweep_owed = false;
        samples_sweep_survivors(jni, table, is_asked ? SIZE_MAX : SURVIVORS_PER_TURN);
    }
    publish(table);
}
