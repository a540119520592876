#include "agent/jvm/explicit-gc.h"

#include "agent/common/attributes.h"
#include "agent/jvm/flags.h"

static bool *lifted_flag;

void explicit_gc_allow(jvmtiEnv *jvmti)
{
    bool *is_disabled = flags_find(jvmti, "DisableExplicitGC");

    if (is_disabled && LOAD(*is_disabled)) {
        STORE(*is_disabled, false);
        STORE(lifted_flag, is_disabled);
    }
}

void explicit_gc_restore(void)
{
    bool *is_disabled = EXCHANGE(lifted_flag, NULL);

    if (is_disabled)
        STORE(*is_disabled, true);
}
