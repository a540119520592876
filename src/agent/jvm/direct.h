/* The Java stacks of direct buffers. The JVM has no event for them, and their objects are too small for its
 * sampler. So the two calls by which a DirectByteBuffer gets and frees its memory are sent through the agent.
 */
#pragma once

#include <jvmti.h>

#include "wire/jvm.h"

/* Does so once sampling is on, and only once. If the JDK's classes are not as expected, it leaves them alone.
 */
void direct_follow(jvmtiEnv *jvmti, JNIEnv *jni, JvmTable *table);

void JNICALL direct_on_class_file(jvmtiEnv *jvmti, JNIEnv *jni, jclass redefined, jobject loader,
                                  const char *name, jobject domain, jint length, const unsigned char *bytes,
                                  jint *ret_length, unsigned char **ret_bytes);
