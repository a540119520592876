/* Enters the current thread's Java stack in the table. */
#pragma once

#include <jvmti.h>

#include "wire/jvm.h"

/* Returns the site that allocates `type` here, or RECORDER_FULL. No exception may be pending. */
uint32_t frames_find_site(jvmtiEnv *jvmti, JNIEnv *jni, JvmTable *table, jclass type, uint32_t marks);
