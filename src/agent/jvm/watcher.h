/* The agent's own thread, a daemon thread that the program does not see. */
#pragma once

#include <jvmti.h>
#include <stdbool.h>

#include "wire/jvm.h"

/* Publishes the first figures, greets the daemon, and leaves the rest to the thread. */
bool watcher_start(jvmtiEnv *jvmti, JNIEnv *jni, JvmTable *table);

/* An exiting JVM would wait 300 ms for a thread that is in native code. */
void watcher_stop(void);

/* Safe in a collector's pause. */
void watcher_wake(void);

/* Returns once the thread has acted on what the caller has changed. */
void watcher_await_turn(void);

/* Whether the calling thread is doing the agent's work, so that what it allocates is not the program's. */
bool watcher_is_caller(void);
