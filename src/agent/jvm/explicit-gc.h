/* Of HotSpot's collectors, Shenandoah alone applies -XX:+DisableExplicitGC to JVMTI's requests, and offers no
 * other way to ask. So the flag is lifted from the asking until the collection's first pause. */
#pragma once

#include <jvmti.h>

/* Does nothing if the flag is not set, or cannot be found. */
void explicit_gc_allow(jvmtiEnv *jvmti);

/* From any thread, and safe in a pause. */
void explicit_gc_restore(void);
