/* Functions, files, lines and inlined calls from DWARF. */
#pragma once

#include <elfutils/libdw.h>

#include "symbolize/queries.h"

/* Answers each query that the DWARF covers. Returns 0 or -ENOMEM. */
int frames_answer_queries(Dwarf *dwarf, Queries *queries);
