/* C++'s operators new and delete, which jemalloc, tcmalloc and mimalloc define without calling malloc(). */
#pragma once

/* Part of next_resolve(). */
void operators_resolve(void);
