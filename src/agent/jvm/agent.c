/* libmemmon-jvm.so: the entry points, and the JVM's events. The JVM loads one agent at a time. */
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "agent/jvm/direct.h"
#include "agent/jvm/exit.h"
#include "agent/jvm/figures.h"
#include "agent/jvm/link.h"
#include "agent/jvm/samples.h"
#include "agent/jvm/shutdown.h"
#include "agent/jvm/watcher.h"

/* Not JVMTI_VERSION, which is that of the headers: one build serves every JDK. */
#define JVMTI_OF_JDK_11 0x300b0000

static JvmTable *table;
static jvmtiEnv *environment;
static bool is_started; /* or about to be, when the JVM is */

static jint complain(const char *problem, const char *detail)
{
    fprintf(stderr, "libmemmon-jvm: %s%s\n", problem, detail);
    return JNI_ERR;
}

static void JNICALL on_sample(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jobject object, jclass type,
                              jlong bytes)
{
    (void)thread;
    if (!watcher_is_caller())
        samples_add(jvmti, jni, table, object, type, (uint64_t)bytes);
}

static void JNICALL on_pause_end(jvmtiEnv *jvmti)
{
    (void)jvmti;
    figures_note_pause();
    watcher_wake();
}

static void JNICALL on_class(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jclass type)
{
    (void)jvmti, (void)jni, (void)thread, (void)type;
    figures_note_class();
}

static void JNICALL on_exhaustion(jvmtiEnv *jvmti, JNIEnv *jni, jint flags, const void *reserved,
                                  const char *description)
{
    (void)jvmti, (void)jni, (void)reserved;
    if (!watcher_is_caller())
        figures_note_exhaustion(table, flags, description);
}

static void JNICALL on_death(jvmtiEnv *jvmti, JNIEnv *jni)
{
    (void)jvmti, (void)jni;
    exit_note_shutdown();
    watcher_stop();
}

static void set_events(jvmtiEnv *jvmti, jvmtiEventMode mode)
{
    static const jvmtiEvent events[] = { JVMTI_EVENT_GARBAGE_COLLECTION_FINISH, JVMTI_EVENT_CLASS_LOAD,
                                         JVMTI_EVENT_RESOURCE_EXHAUSTED, JVMTI_EVENT_VM_DEATH };

    for (size_t i = 0; i < sizeof(events) / sizeof(events[0]); i++)
        (*jvmti)->SetEventNotificationMode(jvmti, mode, events[i], NULL);
}

static jint start(jvmtiEnv *jvmti, JNIEnv *jni)
{
    set_events(jvmti, JVMTI_ENABLE);
    is_started = watcher_start(jvmti, jni, table);
    if (is_started) {
        exit_watch(jvmti, table);
        return JNI_OK;
    }

    set_events(jvmti, JVMTI_DISABLE);
    samples_stop(jvmti);
    return complain("cannot start its thread: the JVM is out of memory or of threads", "");
}

static void JNICALL on_init(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread)
{
    (void)thread;
    if (start(jvmti, jni) == JNI_OK)
        shutdown_watch(jvmti, jni, table);
}

static bool open_environment(JavaVM *vm)
{
    static const jvmtiCapabilities capabilities = { .can_generate_garbage_collection_events = 1,
                                                    .can_generate_resource_exhaustion_heap_events = 1,
                                                    .can_generate_resource_exhaustion_threads_events = 1,
                                                    .can_get_line_numbers = 1,
                                                    .can_get_source_file_name = 1 };
    static const jvmtiEventCallbacks callbacks = { .VMInit = on_init,
                                                   .VMDeath = on_death,
                                                   .ThreadStart = shutdown_on_thread_start,
                                                   .ClassFileLoadHook = direct_on_class_file,
                                                   .ClassLoad = on_class,
                                                   .ResourceExhausted = on_exhaustion,
                                                   .GarbageCollectionFinish = on_pause_end,
                                                   .SampledObjectAlloc = on_sample };

    return (environment || (*vm)->GetEnv(vm, (void **)&environment, JVMTI_OF_JDK_11) == JNI_OK) &&
           (*environment)->AddCapabilities(environment, &capabilities) == JVMTI_ERROR_NONE &&
           (*environment)->SetEventCallbacks(environment, &callbacks, sizeof(callbacks)) == JVMTI_ERROR_NONE;
}

/* `jni` is NULL while the JVM is starting. */
static jint load(JavaVM *vm, JNIEnv *jni, const char *text)
{
    char folder[PATH_MAX] = "", problem[OPTIONS_PROBLEM_SIZE];
    AgentOptions options;

    if (getcwd(folder, sizeof(folder) - 1))
        stpcpy(strchr(folder, '\0'), "/");
    link_get_options(folder, &options);
    if (!options_read(text, folder, &options, problem)) {
        complain(problem, jni ? "; nothing was changed" : "; going on without it");
        if (jni)
            return JNI_EINVAL;
    }

    if (!is_started && !open_environment(vm))
        return complain("this JVM lacks parts of JVMTI 11", "");

    int result = link_open(&table);
    if (result < 0)
        return complain("cannot make its table: ", strerror(-result));
    if (jni && (!is_started || link_is_detached()))
        link_note_attached();
    link_set_options(&options);

    if (is_started) {
        watcher_await_turn();
        return JNI_OK;
    }
    if (jni)
        return start(environment, jni);
    samples_set_rate(environment, table);
    (*environment)->SetEventNotificationMode(environment, JVMTI_ENABLE, JVMTI_EVENT_VM_INIT, NULL);
    is_started = true;
    return JNI_OK;
}

/* Any other result would stop the JVM. */
JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *options, void *reserved)
{
    (void)reserved;
    load(vm, NULL, options);
    return JNI_OK;
}

JNIEXPORT jint JNICALL Agent_OnAttach(JavaVM *vm, char *options, void *reserved)
{
    JNIEnv *jni;

    (void)reserved;
    if (options && strcmp(options, JVM_DETACH_OPTION) == 0) {
        jint result = link_detach();

        watcher_await_turn();
        return result;
    }
    if ((*vm)->GetEnv(vm, (void **)&jni, JNI_VERSION_1_8) != JNI_OK)
        return complain("was not attached from a Java thread", "");
    return load(vm, jni, options);
}

/* The table stays mapped, since other threads may still be sampling. */
JNIEXPORT void JNICALL Agent_OnUnload(JavaVM *vm)
{
    (void)vm;
    watcher_stop();
}
