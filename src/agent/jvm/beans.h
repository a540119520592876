/* What Java tells of its memory: java.lang.Runtime, and java.management's beans where there are any. Nothing
 * here leaves an exception pending. A figure that cannot be read is JVM_UNKNOWN. */
#pragma once

#include <jni.h>

#include "agent/jvm/census.h"
#include "wire/jvm.h"

/* Loads every class that the rest will need, and adds the collectors to the census. Returns false if not even
 * the heap can be read. */
bool beans_open(JNIEnv *jni, Census *census);

/* These allocate nothing. */
JvmSpace beans_read_heap(JNIEnv *jni);
void beans_read_collections(JNIEnv *jni, uint64_t ret_counts[static CENSUS_MAX_COLLECTORS]);
uint64_t beans_read_unloaded_classes(JNIEnv *jni);
JvmSpace beans_read_direct(JNIEnv *jni);

/* These allocate a few small objects. Not every collection records the old generation's use; if the latest
 * may not have, `old_as_now` takes its present use instead. */
uint64_t beans_read_collected(JNIEnv *jni, bool old_as_now);
JvmSpace beans_read_metaspace(JNIEnv *jni);
