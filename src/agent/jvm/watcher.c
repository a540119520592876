#include "agent/jvm/watcher.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/common/attributes.h"
#include "agent/jvm/clock.h"
#include "agent/jvm/direct.h"
#include "agent/jvm/figures.h"
#include "agent/jvm/link.h"
#include "agent/jvm/samples.h"

enum {
    TURN_MILLISECONDS = 80,

    /* After a turn that a collection brought on, so that frequent ones cost no more than this allows. */
    REST_MILLISECONDS = 40,

    AWAIT_MILLISECONDS = 2000,
    STOP_MILLISECONDS = 20,
    LOCAL_REFERENCES = 16,
};

/* Futexes: a lock that the collector's thread waited for could hang the JVM. */
static uint32_t wakings, is_stopping, is_running, turns;

static pthread_t worker;

/* Returns false if the time ran out. */
static bool wait_for_change(uint32_t *word, uint32_t value, long milliseconds)
{
    const struct timespec span = clock_span(milliseconds);

    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, &span, NULL, 0);
    return LOAD(*word) != value;
}

static void announce_change(uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}

void watcher_wake(void)
{
    FETCH_ADD(wakings, 1);
    announce_change(&wakings);
}

void watcher_await_turn(void)
{
    /* The first to end may have begun before the caller's change. */
    for (int i = 0; i < 2 && LOAD(is_running); i++) {
        uint32_t seen = LOAD(turns);

        watcher_wake();
        wait_for_change(&turns, seen, AWAIT_MILLISECONDS);
    }
}

void watcher_stop(void)
{
    STORE(is_stopping, true);
    announce_change(&is_stopping);
    watcher_wake();
    wait_for_change(&is_running, true, STOP_MILLISECONDS);
}

bool watcher_is_caller(void)
{
    return pthread_equal(LOAD(worker), pthread_self());
}

static void take_turn(jvmtiEnv *jvmti, JNIEnv *jni, JvmTable *table)
{
    if (link_is_detached()) {
        samples_obey(jvmti, table);
        samples_forget(jni, table);
        return;
    }
    direct_follow(jvmti, jni, table);
    figures_update(jvmti, jni, table);
    link_reconnect_if_due();
}

static void JNICALL run(jvmtiEnv *jvmti, JNIEnv *jni, void *table)
{
    STORE(worker, pthread_self());
    for (long rest = 0;;) {
        /* Read after the rest, so that the next turn comes right behind a pause. */
        uint32_t seen = LOAD(wakings);
        if (LOAD(is_stopping))
            break;

        rest = wait_for_change(&wakings, seen, TURN_MILLISECONDS - rest) ? REST_MILLISECONDS : 0;
        if (LOAD(is_stopping))
            break;
        take_turn(jvmti, jni, table);
        FETCH_ADD(turns, 1);
        announce_change(&turns);
        if (rest > 0)
            wait_for_change(&is_stopping, false, rest);
    }
    STORE(is_running, false);
    announce_change(&is_running);
}

/* In the system's thread group. Returns NULL, perhaps with an exception pending. */
static jthread make_thread(jvmtiEnv *jvmti, JNIEnv *jni)
{
    jthreadGroup *groups, group;
    jint count;

    if ((*jvmti)->GetTopThreadGroups(jvmti, &count, &groups) != JVMTI_ERROR_NONE)
        return NULL;
    group = count > 0 ? groups[0] : NULL;
    (*jvmti)->Deallocate(jvmti, (unsigned char *)groups);

    jclass type = (*jni)->FindClass(jni, "java/lang/Thread");
    jmethodID constructor =
        type ? (*jni)->GetMethodID(jni, type, "<init>", "(Ljava/lang/ThreadGroup;Ljava/lang/String;)V")
             : NULL;
    jstring name = constructor ? (*jni)->NewStringUTF(jni, "memmon") : NULL;
    return name ? (*jni)->NewObject(jni, type, constructor, group, name) : NULL;
}

bool watcher_start(jvmtiEnv *jvmti, JNIEnv *jni, JvmTable *table)
{
    if ((*jni)->PushLocalFrame(jni, LOCAL_REFERENCES) != JNI_OK) {
        (*jni)->ExceptionClear(jni);
        return false;
    }
    STORE(worker, pthread_self());

    jthread thread = make_thread(jvmti, jni);
    (*jni)->ExceptionClear(jni);

    bool started = thread && figures_open(jni);
    if (started)
        take_turn(jvmti, jni, table);
    STORE(worker, 0);
    STORE(is_running, started);
    if (started &&
        (*jvmti)->RunAgentThread(jvmti, thread, run, table, JVMTI_THREAD_NORM_PRIORITY) != JVMTI_ERROR_NONE) {
        started = false;
        STORE(is_running, false);
    }
    (*jni)->PopLocalFrame(jni, NULL);
    return started;
}
