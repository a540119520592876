/* Under memmon run, collects the garbage as the JVM begins to shut down, so that the table is left with what
 * the program still holds. */
#pragma once

#include <jvmti.h>

#include "wire/jvm.h"

/* Call once the JVM has started. In any other process it does nothing. */
void shutdown_watch(jvmtiEnv *jvmti, JNIEnv *jni, JvmTable *table);

void JNICALL shutdown_on_thread_start(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread);
