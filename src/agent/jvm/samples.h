/* Sampled objects, from their births on the program's threads to their deaths, which the agent's thread finds
 * through weak references. All but the first four functions are for that thread alone. */
#pragma once

#include <jvmti.h>
#include <stdbool.h>

#include "wire/jvm.h"

void samples_add(jvmtiEnv *jvmti, JNIEnv *jni, JvmTable *table, jobject object, jclass type, uint64_t bytes);

/* No more are added after this. */
void samples_close(void);

/* The number that the next sample will get. */
uint64_t samples_births(void);

/* Call before the JVM has threads. Each draws the distance to its first sample as it starts, and would
 * otherwise do so at the JVM's own rate. */
void samples_set_rate(jvmtiEnv *jvmti, const JvmTable *table);

/* Makes the JVM's sampler follow the control word. Returns false if it is wanted and another agent has it. */
bool samples_obey(jvmtiEnv *jvmti, const JvmTable *table);
void samples_stop(jvmtiEnv *jvmti);

/* Ends every sample, as if its object had died. */
void samples_forget(JNIEnv *jni, JvmTable *table);

/* After a collection, checks the samples that have not yet outlived one, and makes the others due. Those
 * numbered below `horizon` become survivors. */
void samples_sweep_young(JNIEnv *jni, JvmTable *table, uint64_t horizon);

/* Checks at most `budget` of the survivors that are due. */
void samples_sweep_survivors(JNIEnv *jni, JvmTable *table, size_t budget);
