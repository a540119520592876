#include "agent/native/system.h"

#define DEFINE_NEXT(Type, name) Type *next_##name;
FOR_EACH_SYSTEM_FUNCTION(DEFINE_NEXT)

/* Once symbols have been patched, a further look-up would find the hook itself. */
#define RESOLVE(Type, name) next_##name = next_##name ? next_##name : (Type *)next_find(#name);

void system_resolve(void)
{
    FOR_EACH_SYSTEM_FUNCTION(RESOLVE)
}
