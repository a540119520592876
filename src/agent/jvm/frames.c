#include "agent/jvm/frames.h"

#include "agent/common/attributes.h"
#include "agent/jvm/clock.h"
#include "agent/jvm/symbols.h"

enum {
    CACHE_BITS = 14,
    TYPE_CACHE_BITS = 10,

    /* Redefining a class moves its lines and keeps its jmethodIDs, and no cheap event tells of it. */
    CACHE_MILLISECONDS = 4000,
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
    uint64_t expiry;
} CachedFrame;

/* The first type that was allocated at some place. It is written once, so its reference is never deleted
 * under a reader. */
typedef struct CachedType {
    uint64_t frame; /* 0 while the slot is free */
    jweak type;     /* written last */
} CachedType;

static CachedFrame cache[1 << CACHE_BITS];
static CachedType type_cache[1 << TYPE_CACHE_BITS];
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

static uint64_t resolve(jvmtiEnv *jvmti, JNIEnv *jni, JvmTable *table, const jvmtiFrameInfo *place)
{
    jclass owner;

    if ((*jvmti)->GetMethodDeclaringClass(jvmti, place->method, &owner) != JVMTI_ERROR_NONE)
        return NO_FRAME;

    uint32_t method = enter_method(jvmti, table, owner, place->method);
    (*jni)->DeleteLocalRef(jni, owner);
    return method == RECORDER_FULL ? NO_FRAME : jvm_frame(JVM_MODULE_METHOD, method, find_line(jvmti, place));
}

static size_t hash_place(const jvmtiFrameInfo *place, int bits)
{
    uint64_t key = (uintptr_t)place->method ^ (uint64_t)place->location << 32;

    return key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits);
}

static uint64_t find_frame(jvmtiEnv *jvmti, JNIEnv *jni, JvmTable *table, const jvmtiFrameInfo *place,
                           uint64_t now)
{
    uint32_t location = place->location;
    CachedFrame *slot = &cache[hash_place(place, CACHE_BITS)];
    uint32_t sequence = LOAD(slot->sequence);
    uint64_t frame = LOAD(slot->frame);

    if (sequence % 2 == 0 && LOAD(slot->method) == place->method && LOAD(slot->location) == location &&
        LOAD(slot->expiry) > now && LOAD(slot->sequence) == sequence)
        return frame;

    frame = resolve(jvmti, jni, table, place);
    if (sequence % 2 == 0 && COMPARE_EXCHANGE(slot->sequence, sequence, sequence + 1)) {
        STORE(slot->method, place->method);
        STORE(slot->location, location);
        STORE(slot->frame, frame);
        STORE(slot->expiry, now + CACHE_MILLISECONDS);
        STORE(slot->sequence, sequence + 2);
    }
    return frame;
}

static uint64_t resolve_type(jvmtiEnv *jvmti, JvmTable *table, jclass type)
{
    static const Name no_file;
    Name name;
    uint32_t index =
        read_type(jvmti, type, &name) ? symbols_enter(&symbols, table, &name, &no_file) : RECORDER_FULL;

    return index == RECORDER_FULL ? NO_FRAME : jvm_frame(JVM_MODULE_TYPE, index, 0);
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

uint32_t frames_find_site(jvmtiEnv *jvmti, JNIEnv *jni, JvmTable *table, jclass type)
{
    jvmtiFrameInfo places[TABLE_MAX_DEPTH - 1];
    uint64_t now = clock_milliseconds();
    uint32_t node = 0;
    jint depth;

    if ((*jvmti)->GetStackTrace(jvmti, NULL, 0, TABLE_MAX_DEPTH - 1, places, &depth) != JVMTI_ERROR_NONE)
        depth = 0;

    CachedType *slot = &type_cache[depth > 0 ? hash_place(&places[0], TYPE_CACHE_BITS) : 0];
    while (depth-- > 0 && node != RECORDER_FULL)
        node = descend(table, node, find_frame(jvmti, jni, table, &places[depth], now));
    return recorder_site(&table->table, descend(table, node, find_type(jvmti, jni, table, type, slot)));
}
