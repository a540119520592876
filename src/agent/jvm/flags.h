/* HotSpot's own -XX flags. */
#pragma once

#include <jvmti.h>
#include <stdbool.h>

/* A handle of libjvm.so, for dlclose(); or NULL. */
void *jvm_library_open(jvmtiEnv *jvmti);

/* The variable behind a boolean flag, or NULL if it cannot be found. */
bool *flags_find(jvmtiEnv *jvmti, const char *name);
