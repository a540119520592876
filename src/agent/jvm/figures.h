/* Keeps the table's figures true, and forces a collection when the daemon asks. */
#pragma once

#include <jvmti.h>
#include <stdbool.h>

#include "wire/jvm.h"

/* For the JVM's events, on any thread. They call nothing in the JVM. */
void figures_note_pause(void);
void figures_note_class(void);
void figures_note_exhaustion(JvmTable *table, jint flags, const char *description);

/* The rest is for one thread at a time. */
bool figures_open(JNIEnv *jni);

/* Obeys the daemon, reads the figures, sweeps the samples, and publishes the result. */
void figures_update(jvmtiEnv *jvmti, JNIEnv *jni, JvmTable *table);
