#include "agent/jvm/frames.h"

#include "agent/common/attributes.h"
#include "agent/jvm/clock.h"
#include "agent/jvm/symbols.h"

enum {
    MAX_PLACES = TABLE_MAX_DEPTH - 1, /* the type is a frame too */

    CACHE_BITS = 14,
    TYPE_CACHE_BITS = 10,
    TRAIL_BITS = 4,

    /* Redefining a class moves its lines and keeps its jmethodIDs, and no cheap event tells of it. So a line
     * is trusted only in the period in which it was looked up. */
    PERIOD_MILLISECONDS = 4000,

    /* A name changes only if a JVM gives the jmethodID of an unloaded method to another. */
    NAME_PERIODS = 16,

    /* No bytecode has this index. A method's name is cached under it. */
    WHOLE_METHOD = -2,
};

#define NO_FRAME UINT64_MAX

/* The JVM is asked about a jmethodID only while its method is on this thread's stack, which keeps the class
 * loaded. Here it is a mere number. No lock is held over a call into the JVM, where a thread can be
 * suspended. */
typedef struct CachedFrame {
    uint32_t sequence; /* odd while the slot is being written */
    uint32_t location;
    jmethodID method;
    uint64_t frame;
    uint64_t period;
} CachedFrame;

/* A thread's latest stack, from the outermost frame. Its next one mostly begins alike, and that part needs no
 * search. Threads may share a trail, so it is used only by one that finds it free. */
typedef struct Trail {
    bool is_taken;
    jint depth;
    uint64_t period;
    struct {
        jmethodID method;
        uint32_t location;
        uint32_t node;
    } steps[MAX_PLACES];
} Trail;

/* The first type that was allocated at some place. It is written once, so its reference is never deleted
 * under a reader. */
typedef struct CachedType {
    uint64_t frame; /* 0 while the slot is free */
    jweak type;     /* written last */
} CachedType;

static CachedFrame cache[1 << CACHE_BITS];
static CachedType type_cache[1 << TYPE_CACHE_BITS];
static Trail trails[1 << TRAIL_BITS];
static Symbols symbols;

static void release(jvmtiEnv *jvmti, void *memory)
{
    (*jvmti)->Deallocate(jvmti, memory);
}

static bool read_type(jvmtiEnv *jvmti, jclass type, Name *ret_name)
{
    char *signature;

    if ((*jvmti)->GetClassSignature(jvmti, type, &signature, NULL) != JVMTI_ERROR_NONE)
        return false;
    name_clear(ret_name);
    name_add_type(ret_name, signature);
    release(jvmti, signature);
    return true;
}

static uint32_t enter_method(jvmtiEnv *jvmti, JvmTable *table, jclass owner, jmethodID method)
{
    Name name, file;
    char *text;

    if (!read_type(jvmti, owner, &name) ||
        (*jvmti)->GetMethodName(jvmti, method, &text, NULL, NULL) != JVMTI_ERROR_NONE)
        return RECORDER_FULL;
    name_add_text(&name, ".");
    name_add_text(&name, text);
    release(jvmti, text);

    name_clear(&file);
    if ((*jvmti)->GetSourceFileName(jvmti, owner, &text) == JVMTI_ERROR_NONE) {
        name_add_text(&file, text);
        release(jvmti, text);
    }
    return symbols_enter(&symbols, table, &name, &file);
}

/* The entries are in no order. */
static uint16_t find_line(jvmtiEnv *jvmti, const jvmtiFrameInfo *place)
{
    jvmtiLineNumberEntry *entries, best = { .start_location = -1, .line_number = 0 };
    jint count;

    if ((*jvmti)->GetLineNumberTable(jvmti, place->method, &count, &entries) != JVMTI_ERROR_NONE)
        return 0;
    for (jint i = 0; i < count; i++)
        if (entries[i].start_location <= place->location && entries[i].start_location >= best.start_location)
            best = entries[i];
    release(jvmti, entries);
    return best.line_number;
}

static uint64_t resolve_method(jvmtiEnv *jvmti, JNIEnv *jni, JvmTable *table, jmethodID method)
{
    jclass owner;

    if ((*jvmti)->GetMethodDeclaringClass(jvmti, method, &owner) != JVMTI_ERROR_NONE)
        return NO_FRAME;

    uint32_t index = enter_method(jvmti, table, owner, method);
    (*jni)->DeleteLocalRef(jni, owner);
    return index == RECORDER_FULL ? NO_FRAME : table_named_frame(TABLE_MODULE_FUNCTION, index, 0);
}

static size_t hash(uint64_t key, int bits)
{
    return key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits);
}

static size_t hash_place(const jvmtiFrameInfo *place, int bits)
{
    return hash((uintptr_t)place->method ^ (uint64_t)place->location << 32, bits);
}

static CachedFrame *slot_of(const jvmtiFrameInfo *place)
{
    return &cache[hash_place(place, CACHE_BITS)];
}

static bool recall(const jvmtiFrameInfo *place, uint64_t period, uint64_t *ret_frame)
{
    CachedFrame *slot = slot_of(place);
    uint32_t sequence = LOAD(slot->sequence);

    *ret_frame = LOAD(slot->frame);
    return sequence % 2 == 0 && LOAD(slot->method) == place->method &&
           LOAD(slot->location) == (uint32_t)place->location && LOAD(slot->period) == period &&
           LOAD(slot->sequence) == sequence;
}

static void remember(const jvmtiFrameInfo *place, uint64_t period, uint64_t frame)
{
    CachedFrame *slot = slot_of(place);
    uint32_t sequence = LOAD(slot->sequence);

    if (sequence % 2 == 0 && COMPARE_EXCHANGE(slot->sequence, sequence, sequence + 1)) {
        STORE_RELEASE(slot->method, place->method);
        STORE_RELEASE(slot->location, place->location);
        STORE_RELEASE(slot->frame, frame);
        STORE_RELEASE(slot->period, period);
        STORE_RELEASE(slot->sequence, sequence + 2);
    }
}

static uint64_t find_frame(jvmtiEnv *jvmti, JNIEnv *jni, JvmTable *table, const jvmtiFrameInfo *place,
                           uint64_t period)
{
    const jvmtiFrameInfo whole = { .method = place->method, .location = WHOLE_METHOD };
    uint64_t frame;

    if (recall(place, period, &frame))
        return frame;
    if (!recall(&whole, period / NAME_PERIODS, &frame)) {
        frame = resolve_method(jvmti, jni, table, place->method);
        remember(&whole, period / NAME_PERIODS, frame);
    }
    if (frame != NO_FRAME)
        frame =
            table_named_frame(TABLE_MODULE_FUNCTION, table_frame_function(frame), find_line(jvmti, place));
    remember(place, period, frame);
    return frame;
}

static uint64_t resolve_type(jvmtiEnv *jvmti, JvmTable *table, jclass type)
{
    static const Name no_file;
    Name name;
    uint32_t index =
        read_type(jvmti, type, &name) ? symbols_enter(&symbols, table, &name, &no_file) : RECORDER_FULL;

    return index == RECORDER_FULL ? NO_FRAME : table_named_frame(TABLE_MODULE_TYPE, index, 0);
}

static uint64_t find_type(jvmtiEnv *jvmti, JNIEnv *jni, JvmTable *table, jclass type, CachedType *slot)
{
    jweak known = LOAD(slot->type);

    if (known && (*jni)->IsSameObject(jni, known, type))
        return slot->frame;

    uint64_t frame = resolve_type(jvmti, table, type), none = 0;
    if (!known && COMPARE_EXCHANGE(slot->frame, none, frame)) {
        STORE(slot->type, (*jni)->NewWeakGlobalRef(jni, type));
        (*jni)->ExceptionClear(jni);
    }
    return frame;
}

static uint32_t descend(JvmTable *table, uint32_t node, uint64_t frame)
{
    return frame == NO_FRAME ? RECORDER_FULL : recorder_child(&table->table, node, frame);
}

/* Returns the node of the innermost place, which comes first, and leaves the stack in the trail. */
static uint32_t follow(jvmtiEnv *jvmti, JNIEnv *jni, JvmTable *table, Trail *trail,
                       const jvmtiFrameInfo *places, jint depth)
{
    uint64_t period = clock_milliseconds() / PERIOD_MILLISECONDS;
    jint known = trail->period == period ? trail->depth : 0, step = 0;
    uint32_t node = 0;

    for (; step < known && depth > 0; step++, depth--) {
        if (trail->steps[step].method != places[depth - 1].method ||
            trail->steps[step].location != (uint32_t)places[depth - 1].location)
            break;
        node = trail->steps[step].node;
    }

    /* The program has had the processor's caches since the last sample, so let the misses overlap. */
    for (jint i = depth - 1; i >= 0; i--)
        __builtin_prefetch(slot_of(&places[i]));

    for (; depth > 0 && node != RECORDER_FULL; step++, depth--) {
        const jvmtiFrameInfo *place = &places[depth - 1];

        node = descend(table, node, find_frame(jvmti, jni, table, place, period));
        trail->steps[step].method = place->method;
        trail->steps[step].location = place->location;
        trail->steps[step].node = node;
    }
    trail->depth = step;
    trail->period = period;
    return node;
}

static uint32_t find_node(jvmtiEnv *jvmti, JNIEnv *jni, JvmTable *table, const jvmtiFrameInfo *places,
                          jint depth)
{
    Trail *trail = &trails[hash((uintptr_t)jni, TRAIL_BITS)];

    if (EXCHANGE(trail->is_taken, true))
        return follow(jvmti, jni, table, &(Trail){ 0 }, places, depth);

    uint32_t node = follow(jvmti, jni, table, trail, places, depth);
    STORE_RELEASE(trail->is_taken, false);
    return node;
}

uint32_t frames_find_site(jvmtiEnv *jvmti, JNIEnv *jni, JvmTable *table, jclass type, uint32_t marks)
{
    jvmtiFrameInfo places[MAX_PLACES];
    jint depth;

    /* Memory outside the heap is seen from a method of the agent's own. */
    if ((*jvmti)->GetStackTrace(jvmti, NULL, marks & TABLE_MARK_MAPPED ? 1 : 0, MAX_PLACES, places, &depth) !=
        JVMTI_ERROR_NONE)
        depth = 0;

    CachedType *slot = &type_cache[depth > 0 ? hash_place(&places[0], TYPE_CACHE_BITS) : 0];
    uint32_t node = find_node(jvmti, jni, table, places, depth);
    return recorder_site(&table->table, descend(table, node, find_type(jvmti, jni, table, type, slot)),
                         marks | (depth == MAX_PLACES ? TABLE_MARK_CUT : 0));
}
