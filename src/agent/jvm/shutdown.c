/* The collectors' threads have stopped by the time that the JVM reports its death. So this adds a shutdown
 * hook that does nothing, and acts when that thread starts. */
#include "agent/jvm/shutdown.h"

#include <stdlib.h>

#include "agent/common/attributes.h"
#include "agent/common/recorder.h"
#include "agent/common/tuning.h"
#include "agent/jvm/samples.h"
#include "agent/jvm/watcher.h"

enum {
    LOCAL_REFERENCES = 8,

    /* Each ends after a few seconds at most. */
    MAX_WAITS = 30,
};

static JvmTable *watched;
static jobject hook;

/* Each step may leave an exception pending. */
static jobject add_hook(JNIEnv *jni)
{
    jclass type = (*jni)->FindClass(jni, "java/lang/Thread");
    jmethodID constructor = type ? (*jni)->GetMethodID(jni, type, "<init>", "(Ljava/lang/String;)V") : NULL;
    jstring name = constructor ? (*jni)->NewStringUTF(jni, "memmon-exit") : NULL;
    jobject thread = name ? (*jni)->NewObject(jni, type, constructor, name) : NULL;

    type = thread ? (*jni)->FindClass(jni, "java/lang/Runtime") : NULL;
    jmethodID add = type ? (*jni)->GetMethodID(jni, type, "addShutdownHook", "(Ljava/lang/Thread;)V") : NULL;
    jmethodID get = add ? (*jni)->GetStaticMethodID(jni, type, "getRuntime", "()Ljava/lang/Runtime;") : NULL;
    jobject runtime = get ? (*jni)->CallStaticObjectMethod(jni, type, get) : NULL;

    if ((*jni)->ExceptionCheck(jni) || !runtime)
        return NULL;
    (*jni)->CallVoidMethod(jni, runtime, add, thread);
    return (*jni)->ExceptionCheck(jni) ? NULL : (*jni)->NewGlobalRef(jni, thread);
}

void shutdown_watch(jvmtiEnv *jvmti, JNIEnv *jni, JvmTable *table)
{
    bool is_under_run = false;

    tuning_read_switch(getenv(RUN_VARIABLE), &is_under_run); /* NOLINT(concurrency-mt-unsafe) */
    if (!is_under_run)
        return;
    watched = table;
    recorder_keep_peaks(&table->table);
    if ((*jni)->PushLocalFrame(jni, LOCAL_REFERENCES) == JNI_OK) {
        hook = add_hook(jni);
        (*jni)->PopLocalFrame(jni, NULL);
    }
    (*jni)->ExceptionClear(jni);
    if (hook)
        (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, JVMTI_EVENT_THREAD_START, NULL);

    /* What is left of the main thread's allocation buffer would go unsampled, and this ends that buffer. */
    (*jvmti)->ForceGarbageCollection(jvmti);
}

void JNICALL shutdown_on_thread_start(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread)
{
    (void)jvmti;
    if (!(*jni)->IsSameObject(jni, thread, hook))
        return;
    samples_close();

    uint64_t request = FETCH_ADD(watched->header.collect_requests, 1) + 1;
    for (int i = 0; i < MAX_WAITS && LOAD(watched->header.figures.answer.request) < request; i++)
        watcher_await_turn();

    /* Another thread frees the direct buffers that the collection has found. */
    for (uint64_t i = 0, deaths = 0; i < MAX_WAITS && deaths != LOAD(watched->table.header.deaths); i++) {
        deaths = LOAD(watched->table.header.deaths);
        watcher_await_turn();
    }
}
