/* Notes in the table how the JVM ends. Under -XX:+ExitOnOutOfMemoryError, HotSpot calls _exit(3) before it
 * tells any agent of the error. So under that flag alone, its calls of _exit() and exit() are led through
 * here. */
#pragma once

#include <jvmti.h>

#include "wire/jvm.h"

void exit_watch(jvmtiEnv *jvmti, JvmTable *table);
void exit_note_shutdown(void);
