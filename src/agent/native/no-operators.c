/* Takes the place of operators.c in libmemmon-malloc.so, which leaves new and delete alone. */
#include "agent/native/operators.h"

void operators_resolve(void)
{
}
