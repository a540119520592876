#include "agent/jvm/beans.h"

#include <stdio.h>
#include <string.h>

#define MANAGEMENT "java/lang/management/"
#define ATOMIC_LONG "java/util/concurrent/atomic/AtomicLong"

enum {
    MAX_HEAP_POOLS = 4,
    BEAN_NAME_SIZE = 64,
    LOCAL_REFERENCES = 128,
    MAX_TRIES = 4,
};

typedef struct HeapPool {
    jobject bean;
    bool is_old;
} HeapPool;

static const JvmSpace unknown_space = { JVM_UNKNOWN, JVM_UNKNOWN, JVM_UNKNOWN };

static jobject runtime, metaspace, class_loading, collectors[CENSUS_MAX_COLLECTORS];
static HeapPool pools[MAX_HEAP_POOLS];
static size_t pool_count, collector_count;

static jmethodID total_memory, free_memory, max_memory;
static jmethodID get_usage, get_collection_usage, get_collection_count, get_unloaded_count;
static jobject direct_capacity;
static jmethodID get_long;
static uint64_t direct_limit = JVM_UNKNOWN;

static jfieldID usage_used, usage_committed, usage_max;

static bool failed(JNIEnv *jni)
{
    if (!(*jni)->ExceptionCheck(jni))
        return false;
    (*jni)->ExceptionClear(jni);
    return true;
}

/* These pass a failure on: each takes NULL for what an earlier one did not find. */

static jclass find_class(JNIEnv *jni, const char *name)
{
    jclass type = (*jni)->FindClass(jni, name);

    return failed(jni) ? NULL : type;
}

static jmethodID find_method(JNIEnv *jni, jclass type, const char *name, const char *signature)
{
    jmethodID method = type ? (*jni)->GetMethodID(jni, type, name, signature) : NULL;

    return failed(jni) ? NULL : method;
}

static jfieldID find_long_field(JNIEnv *jni, jclass type, const char *name)
{
    jfieldID field = type ? (*jni)->GetFieldID(jni, type, name, "J") : NULL;

    return failed(jni) ? NULL : field;
}

static jobject call_static(JNIEnv *jni, jclass type, const char *name, const char *signature)
{
    jmethodID method = type ? (*jni)->GetStaticMethodID(jni, type, name, signature) : NULL;
    jobject result = !failed(jni) && method ? (*jni)->CallStaticObjectMethod(jni, type, method) : NULL;

    return failed(jni) ? NULL : result;
}

static jobject call_object(JNIEnv *jni, jobject object, jmethodID method)
{
    jobject result = object && method ? (*jni)->CallObjectMethod(jni, object, method) : NULL;

    return failed(jni) ? NULL : result;
}

static uint64_t figure_of(jlong value)
{
    return value < 0 ? JVM_UNKNOWN : (uint64_t)value;
}

static uint64_t call_figure(JNIEnv *jni, jobject object, jmethodID method)
{
    jlong result = object && method ? (*jni)->CallLongMethod(jni, object, method) : -1;

    return failed(jni) ? JVM_UNKNOWN : figure_of(result);
}

static void call_text(JNIEnv *jni, jobject object, jmethodID method, char ret_text[static BEAN_NAME_SIZE])
{
    jstring string = call_object(jni, object, method);
    const char *text = string ? (*jni)->GetStringUTFChars(jni, string, NULL) : NULL;

    snprintf(ret_text, BEAN_NAME_SIZE, "%s", !failed(jni) && text ? text : "");
    if (text)
        (*jni)->ReleaseStringUTFChars(jni, string, text);
}

static jobjectArray list_beans(JNIEnv *jni, jclass factory, const char *getter)
{
    jobject list = call_static(jni, factory, getter, "()Ljava/util/List;");

    return call_object(
        jni, list, find_method(jni, find_class(jni, "java/util/List"), "toArray", "()[Ljava/lang/Object;"));
}

/* Returns NULL after the last. */
static jobject bean_at(JNIEnv *jni, jobjectArray beans, jsize index)
{
    if (!beans || index >= (*jni)->GetArrayLength(jni, beans))
        return NULL;

    jobject bean = (*jni)->GetObjectArrayElement(jni, beans, index);
    return failed(jni) ? NULL : bean;
}

static void open_pools(JNIEnv *jni, jclass factory)
{
    jclass type = find_class(jni, MANAGEMENT "MemoryPoolMXBean"),
           usage = find_class(jni, MANAGEMENT "MemoryUsage");
    jmethodID get_name = find_method(jni, type, "getName", "()Ljava/lang/String;"),
              get_type = find_method(jni, type, "getType", "()L" MANAGEMENT "MemoryType;"),
              enum_name = find_method(jni, find_class(jni, "java/lang/Enum"), "name", "()Ljava/lang/String;");

    get_usage = find_method(jni, type, "getUsage", "()L" MANAGEMENT "MemoryUsage;");
    get_collection_usage = find_method(jni, type, "getCollectionUsage", "()L" MANAGEMENT "MemoryUsage;");
    usage_used = find_long_field(jni, usage, "used");
    usage_committed = find_long_field(jni, usage, "committed");
    usage_max = find_long_field(jni, usage, "max");
    if (!usage_used || !usage_committed || !usage_max)
        return;

    jobjectArray beans = list_beans(jni, factory, "getMemoryPoolMXBeans");
    jobject bean;
    for (jsize i = 0; (bean = bean_at(jni, beans, i)); i++) {
        char name[BEAN_NAME_SIZE], kind[BEAN_NAME_SIZE];

        call_text(jni, bean, get_name, name);
        call_text(jni, call_object(jni, bean, get_type), enum_name, kind);
        if (strcmp(name, "Metaspace") == 0)
            metaspace = (*jni)->NewGlobalRef(jni, bean);
        else if (strcmp(kind, "HEAP") == 0 && pool_count < MAX_HEAP_POOLS)
            pools[pool_count++] = (HeapPool){ .bean = (*jni)->NewGlobalRef(jni, bean),
                                              .is_old = strstr(name, "Old") || strstr(name, "Tenured") };
    }
}

static void open_collectors(JNIEnv *jni, jclass factory, Census *census)
{
    jclass type = find_class(jni, MANAGEMENT "GarbageCollectorMXBean");
    jmethodID get_name = find_method(jni, type, "getName", "()Ljava/lang/String;");
    jobjectArray beans = list_beans(jni, factory, "getGarbageCollectorMXBeans");
    jobject bean;

    get_collection_count = find_method(jni, type, "getCollectionCount", "()J");
    for (jsize i = 0; (bean = bean_at(jni, beans, i)); i++) {
        char name[BEAN_NAME_SIZE];

        call_text(jni, bean, get_name, name);
        if (census_add_collector(census, name, pool_count))
            collectors[collector_count++] = (*jni)->NewGlobalRef(jni, bean);
    }
}

/* The public factory looks up every provider of beans, which loads hundreds of classes, LogManager among
 * them. HotSpot's helper has the same getters, and needs only the native library that the factory loads.
 */
static void open_management(JNIEnv *jni, Census *census)
{
    jclass factory = find_class(jni, MANAGEMENT "ManagementFactory");
    uint64_t counts[CENSUS_MAX_COLLECTORS];

    if (!factory)
        return;

    jclass helper = find_class(jni, "sun/management/ManagementFactoryHelper");
    if (helper)
        factory = helper;
    open_pools(jni, factory);
    open_collectors(jni, factory, census);
    class_loading = (*jni)->NewGlobalRef(
        jni, call_static(jni, factory, "getClassLoadingMXBean", "()L" MANAGEMENT "ClassLoadingMXBean;"));
    get_unloaded_count =
        find_method(jni, find_class(jni, MANAGEMENT "ClassLoadingMXBean"), "getUnloadedClassCount", "()J");

    /* A first call links its method, which takes memory that may be gone later. */
    beans_read_collections(jni, counts);
    beans_read_unloaded_classes(jni);
    beans_read_collected(jni, false);
    beans_read_metaspace(jni);
}

/* No bean tells the limit, so both figures come from where java.nio keeps them to enforce it. */
static void open_direct(JNIEnv *jni)
{
    jclass vm = find_class(jni, "jdk/internal/misc/VM"), bits = find_class(jni, "java/nio/Bits");
    if (!vm || !bits)
        return;

    jmethodID get_limit = (*jni)->GetStaticMethodID(jni, vm, "maxDirectMemory", "()J");
    if (failed(jni))
        return;
    jlong limit = (*jni)->CallStaticLongMethod(jni, vm, get_limit);
    if (failed(jni))
        return;
    jfieldID capacity = (*jni)->GetStaticFieldID(jni, bits, "TOTAL_CAPACITY", "L" ATOMIC_LONG ";");
    if (failed(jni))
        return;

    direct_limit = figure_of(limit);
    direct_capacity = (*jni)->NewGlobalRef(jni, (*jni)->GetStaticObjectField(jni, bits, capacity));
    get_long = find_method(jni, find_class(jni, ATOMIC_LONG), "get", "()J");
}

bool beans_open(JNIEnv *jni, Census *census)
{
    if (runtime)
        return true;
    if ((*jni)->PushLocalFrame(jni, LOCAL_REFERENCES) != JNI_OK) {
        (*jni)->ExceptionClear(jni);
        return false;
    }

    jclass type = find_class(jni, "java/lang/Runtime");
    total_memory = find_method(jni, type, "totalMemory", "()J");
    free_memory = find_method(jni, type, "freeMemory", "()J");
    max_memory = find_method(jni, type, "maxMemory", "()J");
    runtime = (*jni)->NewGlobalRef(jni, call_static(jni, type, "getRuntime", "()Ljava/lang/Runtime;"));
    if (runtime) {
        open_management(jni, census);
        open_direct(jni);
    }
    (*jni)->PopLocalFrame(jni, NULL);
    return runtime;
}

JvmSpace beans_read_heap(JNIEnv *jni)
{
    uint64_t committed = call_figure(jni, runtime, total_memory);

    /* The heap may be resized between the calls. */
    for (int tries = 0; tries < MAX_TRIES && committed != JVM_UNKNOWN; tries++) {
        uint64_t before = committed, unused = call_figure(jni, runtime, free_memory);

        committed = call_figure(jni, runtime, total_memory);
        if (committed == before && unused <= committed)
            return (JvmSpace){ .used_bytes = committed - unused,
                               .committed_bytes = committed,
                               .limit_bytes = call_figure(jni, runtime, max_memory) };
    }
    return unknown_space;
}

void beans_read_collections(JNIEnv *jni, uint64_t ret_counts[static CENSUS_MAX_COLLECTORS])
{
    for (size_t i = 0; i < collector_count; i++) {
        uint64_t count = call_figure(jni, collectors[i], get_collection_count);

        ret_counts[i] = count == JVM_UNKNOWN ? 0 : count;
    }
}

uint64_t beans_read_unloaded_classes(JNIEnv *jni)
{
    return call_figure(jni, class_loading, get_unloaded_count);
}

JvmSpace beans_read_direct(JNIEnv *jni)
{
    return (JvmSpace){ call_figure(jni, direct_capacity, get_long), JVM_UNKNOWN, direct_limit };
}

static JvmSpace read_usage(JNIEnv *jni, jobject pool, jmethodID getter)
{
    jobject usage = call_object(jni, pool, getter);
    if (!usage)
        return unknown_space;

    JvmSpace space = { .used_bytes = figure_of((*jni)->GetLongField(jni, usage, usage_used)),
                       .committed_bytes = figure_of((*jni)->GetLongField(jni, usage, usage_committed)),
                       .limit_bytes = figure_of((*jni)->GetLongField(jni, usage, usage_max)) };
    (*jni)->DeleteLocalRef(jni, usage);
    return space;
}

uint64_t beans_read_collected(JNIEnv *jni, bool old_as_now)
{
    uint64_t sum = 0;

    for (size_t i = 0; i < pool_count; i++) {
        jmethodID getter = pools[i].is_old && old_as_now ? get_usage : get_collection_usage;
        uint64_t bytes = read_usage(jni, pools[i].bean, getter).used_bytes;

        if (bytes == JVM_UNKNOWN)
            return JVM_UNKNOWN;
        sum += bytes;
    }
    return pool_count > 0 ? sum : JVM_UNKNOWN;
}

JvmSpace beans_read_metaspace(JNIEnv *jni)
{
    return read_usage(jni, metaspace, get_usage);
}
